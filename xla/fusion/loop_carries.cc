#include "xla/fusion/loop_carries.h"

#include <optional>

#include "xla/passes/loop_counter.h"
#include "xla/passes/queries.h"

namespace kiln {
namespace {

// Whether the updates of all trips together cover the array.
bool Covers(const LoopCounter& counter, const Instruction& update) {
  const Dimensions &whole = update.shape().dimensions, &slice = update.operands[1].dimensions();
  int partial = 0;
  for (size_t i = 0; i < whole.size(); ++i) {
    if (slice[i] == whole[i]) continue;
    const std::optional<Progression> start = counter.Follow(update.operands[2 + i]);
    const bool sweeps = start == Progression{0, 1} || start == Progression{counter.trips - 1, -1};
    if (++partial > 1 || slice[i] != 1 || whole[i] != counter.trips || !sweeps) return false;
  }
  return true;
}

}  // namespace

std::vector<Carry> ClassifyCarries(const Instruction& loop) {
  const Computation &condition = *loop.regions[0], &body = *loop.regions[1];
  const std::optional<LoopCounter> counter = FindLoopCounter(loop);
  auto tested = CountUses(condition, Opcode::kParameter), read = CountUses(body, Opcode::kParameter);
  auto updates_read = CountUses(body, Opcode::kDynamicUpdateSlice);
  std::vector<Carry> carries;
  for (int i = 0; i < std::ssize(loop.operands); ++i) {
    const Value old = body.parameters[i]->result(), next = body.results[i];
    const bool filled = counter && next->opcode == Opcode::kDynamicUpdateSlice && next->operands[0] == old &&
                        read[old] == 1 && updates_read[next] == 1 &&
                        tested[condition.parameters[i]->result()] == 0 && Covers(*counter, *next.instruction);
    carries.push_back(IsPassedThrough(loop, i) ? Carry::kRead : (filled ? Carry::kFilled : Carry::kUpdated));
  }
  return carries;
}

}  // namespace kiln
