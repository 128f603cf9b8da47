#include "xla/kernel/step_order.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/log/check.h"

namespace kiln {
namespace {

// Collectives do too, since machines that schedule differently must still agree on their order.
bool KeepsItsTurn(const Step& outermost) {
  if (outermost.instruction == nullptr) return false;
  bool keeps = outermost.instruction->HasSideEffect();
  ForEachStep(outermost,
              [&](const Step& step) { keeps |= step.instruction && IsCollective(step.instruction->opcode); });
  return keeps;
}

}  // namespace

StepOrder::StepOrder(const Block& block)
    : predecessors_(block.size()), order_(block.size()), marks_(block.size()) {
  std::iota(order_.begin(), order_.end(), 0);
  positions_ = representatives_ = order_;

  struct History {
    int writer = -1;
    std::vector<int> readers;  // Since that write.
  };
  absl::flat_hash_map<ArrayId, History> histories;
  int last_effect = -1;
  for (int step = 0; step < static_cast<int>(block.size()); ++step) {
    std::vector<int>& predecessors = predecessors_[step];
    for (const ArrayId array : block[step].reads) {
      History& history = histories[array];
      predecessors.push_back(history.writer);
      history.readers.push_back(step);
    }
    for (const ArrayId array : block[step].writes) {
      const History history = std::exchange(histories[array], {step, {}});
      predecessors.push_back(history.writer);
      predecessors.insert(predecessors.end(), history.readers.begin(), history.readers.end());
    }
    if (KeepsItsTurn(block[step])) predecessors.push_back(std::exchange(last_effect, step));
    std::erase_if(predecessors, [&](int other) { return other < 0 || other == step; });
  }
}

int StepOrder::Representative(int step) {
  while (representatives_[step] != step) {
    step = representatives_[step] = representatives_[representatives_[step]];
  }
  return step;
}

bool StepOrder::MarkAncestors(absl::Span<const int> starts, int bound) {
  ++current_mark_;
  std::vector<int> pending(starts.begin(), starts.end());
  while (!pending.empty()) {
    const int step = Representative(pending.back());
    pending.pop_back();
    if (step == bound) return false;
    if (positions_[step] < positions_[bound] || std::exchange(marks_[step], current_mark_) == current_mark_) {
      continue;
    }
    pending.insert(pending.end(), predecessors_[step].begin(), predecessors_[step].end());
  }
  return true;
}

void StepOrder::HoistMarked(int bound, int last) {
  const int first = positions_[bound];
  if (last <= first) return;
  std::stable_partition(order_.begin() + first, order_.begin() + last + 1,
                        [&](int step) { return marks_[step] == current_mark_; });
  for (int position = first; position <= last; ++position) positions_[order_[position]] = position;
}

bool StepOrder::TryOrder(absl::Span<const int> earlier, int later) {
  if (!MarkAncestors(earlier, later)) return false;
  int last = 0;
  for (const int step : earlier) last = std::max(last, positions_[step]);
  HoistMarked(later, last);
  predecessors_[later].insert(predecessors_[later].end(), earlier.begin(), earlier.end());
  return true;
}

std::vector<int> StepOrder::OtherPredecessors(int step, int excluded) {
  std::vector<int> others;
  for (const int predecessor : predecessors_[step]) {
    const int representative = Representative(predecessor);
    if (representative != excluded) others.push_back(representative);
  }
  return others;
}

bool StepOrder::CanMerge(int first, int second) {
  return MarkAncestors(OtherPredecessors(second, first), first);
}

void StepOrder::Merge(int first, int second) {
  CHECK(TryOrder(OtherPredecessors(second, first), first));
  representatives_[second] = first;
}

void StepOrder::Apply(Block& block) {
  Block ordered;
  ordered.reserve(block.size());
  for (const int step : order_) {
    if (representatives_[step] == step) ordered.push_back(std::move(block[step]));
  }
  block = std::move(ordered);
}

}  // namespace kiln
