#include "xla/fusion/loop_carries.h"

#include <cmath>
#include <optional>

#include "xla/passes/queries.h"

namespace kiln {
namespace {

// The values that an integer takes over the trips of a loop: first, first + step, ...
struct Progression {
  int64_t first, step;
};

std::optional<int64_t> SmallConstant(Value value) {
  if (value->opcode != Opcode::kConstant || !IsSigned(value.type()) || BitWidth(value.type()) < 32)
    return std::nullopt;
  const int64_t constant = value->get<Literal>().GetInteger(0);
  // Small enough that a few of them cannot overflow.
  return std::abs(static_cast<double>(constant)) < (1 << 26) ? std::optional(constant) : std::nullopt;
}

// A loop that counts one of its carries up from zero.
struct Counter {
  Value parameter;  // Of the body.
  int64_t trips;

  std::optional<Progression> Follow(Value value, int depth = 0) const {
    if (value == parameter) return Progression{0, 1};
    if (const std::optional<int64_t> constant = SmallConstant(value)) return Progression{*constant, 0};
    const bool adds = value->opcode == Opcode::kAdd;
    if ((!adds && value->opcode != Opcode::kSubtract) || depth == 4) return std::nullopt;
    const auto a = Follow(value->operands[0], depth + 1), b = Follow(value->operands[1], depth + 1);
    if (!a || !b) return std::nullopt;
    return adds ? Progression{a->first + b->first, a->step + b->step}
                : Progression{a->first - b->first, a->step - b->step};
  }

  // Whether the updates of all trips together cover the array.
  bool Covers(const Instruction& update) const {
    const Dimensions &whole = update.shape().dimensions, &slice = update.operands[1].dimensions();
    int partial = 0;
    for (size_t i = 0; i < whole.size(); ++i) {
      if (slice[i] == whole[i]) continue;
      const std::optional<Progression> start = Follow(update.operands[2 + i]);
      if (++partial > 1 || slice[i] != 1 || whole[i] != trips || !start) return false;
      if (!(start->step == 1 && start->first == 0) && !(start->step == -1 && start->first == trips - 1))
        return false;
    }
    return true;
  }
};

std::optional<Counter> FindCounter(const Instruction& loop) {
  const Value test = loop.regions[0]->results[0];
  if (test->opcode != Opcode::kCompare || test->get<Comparison>().direction != Comparison::Direction::kLt)
    return std::nullopt;
  const std::optional<int64_t> trips = SmallConstant(test->operands[1]);
  if (test->operands[0]->opcode != Opcode::kParameter || trips.value_or(0) <= 0) return std::nullopt;
  const int64_t number = test->operands[0]->get<Axis>().value;
  const Computation& body = *loop.regions[1];
  const Counter counter{body.parameters[number]->result(), *trips};
  const std::optional<Progression> next = counter.Follow(body.results[number]);
  const bool counts =
      SmallConstant(loop.operands[number]) == 0 && next && next->first == 1 && next->step == 1;
  return counts ? std::optional(counter) : std::nullopt;
}

}  // namespace

std::vector<Carry> ClassifyCarries(const Instruction& loop) {
  const Computation &condition = *loop.regions[0], &body = *loop.regions[1];
  const std::optional<Counter> counter = FindCounter(loop);
  auto tested = CountUses(condition, Opcode::kParameter), read = CountUses(body, Opcode::kParameter);
  auto updates_read = CountUses(body, Opcode::kDynamicUpdateSlice);
  std::vector<Carry> carries;
  for (int i = 0; i < std::ssize(loop.operands); ++i) {
    const Value old = body.parameters[i]->result(), next = body.results[i];
    const bool filled = counter && next->opcode == Opcode::kDynamicUpdateSlice && next->operands[0] == old &&
                        read[old] == 1 && updates_read[next] == 1 &&
                        tested[condition.parameters[i]->result()] == 0 && counter->Covers(*next.instruction);
    carries.push_back(IsPassedThrough(loop, i) ? Carry::kRead : (filled ? Carry::kFilled : Carry::kUpdated));
  }
  return carries;
}

}  // namespace kiln
