#include "xla/kernel/program.h"

#include <algorithm>
#include <utility>

namespace kiln {

Step Step::Kernel(Stage stage) {
  Step step;
  for (const Access& access : AccessesOf(stage)) {
    (access.load ? step.reads : step.writes).push_back(access.array);
  }
  step.stages.push_back(std::move(stage));
  SortAndDeduplicate(step.reads);
  SortAndDeduplicate(step.writes);
  return step;
}

ArrayId Program::AddArray(const Array& array) {
  arrays.push_back(array);
  return static_cast<ArrayId>(arrays.size()) - 1;
}

void ForEachBlock(Block& block, absl::FunctionRef<void(Block&)> visit) {
  for (Step& step : block) {
    for (Block& inner : step.blocks) ForEachBlock(inner, visit);
  }
  visit(block);
}

void ForEachStep(const Step& step, absl::FunctionRef<void(const Step&)> visit) {
  visit(step);
  for (const Block& block : step.blocks) {
    for (const Step& inner : block) ForEachStep(inner, visit);
  }
}

void RenameArrays(Step& step, NodeGraph& graph, absl::FunctionRef<ArrayId(ArrayId)> rename) {
  bool changed = false;
  for (std::vector<ArrayId>* arrays : {&step.reads, &step.writes}) {
    for (ArrayId& array : *arrays) {
      const ArrayId renamed = rename(array);
      changed |= std::exchange(array, renamed) != renamed;
    }
  }
  if (!changed) return;
  if (step.kind == Step::Kind::kKernel || step.kind == Step::Kind::kFunction) {
    SortAndDeduplicate(step.reads);
    SortAndDeduplicate(step.writes);
  }
  if (step.selector >= 0) step.selector = rename(step.selector);
  for (Stage& stage : step.stages) {
    Redirect(stage, graph, [&](ArrayId& array, Index&) { array = rename(array); });
  }
  for (Block& block : step.blocks) {
    for (Step& inner : block) RenameArrays(inner, graph, rename);
  }
}

std::vector<ArrayId> ArraysOf(const Step& step) {
  std::vector<ArrayId> arrays = step.reads;
  arrays.insert(arrays.end(), step.writes.begin(), step.writes.end());
  if (step.selector >= 0) arrays.push_back(step.selector);
  SortAndDeduplicate(arrays);
  return arrays;
}

std::vector<int> CountMentions(const Program& program) {
  std::vector<int> mentions(program.arrays.size());
  for (const Step& outermost : program.steps) {
    ForEachStep(outermost, [&](const Step& step) {
      for (const ArrayId array : ArraysOf(step)) ++mentions[array];
    });
  }
  return mentions;
}

std::vector<ArrayId> SwappedArrays(const Step& loop) {
  std::vector<ArrayId> arrays;
  for (const Step& step : loop.blocks[1]) {
    if (step.kind == Step::Kind::kSwap) arrays.insert(arrays.end(), step.writes.begin(), step.writes.end());
  }
  SortAndDeduplicate(arrays);
  return arrays;
}

void SortAndDeduplicate(std::vector<ArrayId>& arrays) {
  std::ranges::sort(arrays);
  arrays.erase(std::unique(arrays.begin(), arrays.end()), arrays.end());
}

}  // namespace kiln
