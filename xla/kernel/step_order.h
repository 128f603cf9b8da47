// The dependences among the steps of a block, and an order that respects them as more are added.
#pragma once

#include <vector>

#include "absl/types/span.h"
#include "xla/kernel/program.h"

namespace kiln {

// Steps are named by their position in the block as it was given.
class StepOrder {
 public:
  explicit StepOrder(const Block& block);

  int position(int step) const { return positions_[step]; }
  // The step that this one has been merged into, or itself.
  int Representative(int step);

  // Makes `later` follow all of `earlier`, unless one of them depends on it.
  bool TryOrder(absl::Span<const int> earlier, int later);
  // Whether `first` and `second`, which follows it, can be one step: no third lies on a path between them.
  bool CanMerge(int first, int second);
  void Merge(int first, int second);  // Into `first`.

  // Puts the steps of `block` in this order, without those merged away.
  void Apply(Block& block);

 private:
  // Marks the steps after `bound` that `starts` depend on, themselves included. False if one of those
  // depends on `bound`.
  bool MarkAncestors(absl::Span<const int> starts, int bound);
  std::vector<int> OtherPredecessors(int step, int excluded);
  // Moves the marked steps up to position `last` ahead of `bound`.
  void HoistMarked(int bound, int last);

  std::vector<std::vector<int>> predecessors_;
  std::vector<int> order_, positions_, representatives_;
  std::vector<int> marks_;
  int current_mark_ = 0;
};

}  // namespace kiln
