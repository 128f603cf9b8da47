#include "xla/kernel/transforms.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <optional>
#include <utility>

namespace kiln {
namespace {

bool RunsInOrder(const Stage& stage, int loop) {
  const Loop::Kind kind = stage.loops[loop].kind;
  return kind == Loop::Kind::kSequential || (kind == Loop::Kind::kCombined && stage.ReducesInOrder());
}

struct LoopSplit {
  int loop;
  int64_t inner_extent;
};

std::optional<LoopSplit> FindUsefulSplit(const Stage& stage) {
  std::optional<LoopSplit> split;
  if (stage.loop_count() == kMaxLoops) return split;
  ForEachNode(stage, [&](const Node* node) {
    if (split || (node->kind != Node::Kind::kQuotient && node->kind != Node::Kind::kRemainder)) return;
    for (int i = 0; i < stage.loop_count(); ++i) {
      const Loop& loop = stage.loops[i];
      const int64_t stride = std::abs(node->index.Stride(i));
      const bool scanned = stage.kind == Stage::Kind::kScan && loop.kind == Loop::Kind::kCombined;
      if (stride == 0 || node->number % stride != 0 || scanned) continue;
      const int64_t period = node->number / stride;
      if (period > 1 && period < loop.extent && loop.extent % period == 0) split = {i, period};
    }
  });
  return split;
}

}  // namespace

void SplitLoopsAtDivisions(Stage& stage, NodeGraph& graph) {
  while (const std::optional<LoopSplit> split = FindUsefulSplit(stage)) {
    const std::vector<Loop> loops = std::exchange(stage.loops, {});
    Substitution substitution(&graph);
    for (int i = 0; i < static_cast<int>(loops.size()); ++i) {
      const int64_t inner_extent = i == split->loop ? split->inner_extent : 1;
      const Index outer = stage.AddLoop(graph, loops[i].extent / inner_extent, loops[i].kind);
      substitution.Set(i, outer * inner_extent + stage.AddLoop(graph, inner_extent, loops[i].kind));
    }
    Substitute(stage, substitution);
  }
}

std::vector<int> FindContinuations(const Stage& stage) {
  std::vector<int> continuations(stage.loops.size(), -1);
  if (stage.loops.size() < 2) return continuations;
  std::vector<const Index*> indices;
  for (const Store& store : stage.stores) indices.push_back(&store.position);
  ForEachNode(stage, [&](const Node* node) {
    if (!node->index.is_constant()) indices.push_back(&node->index);
  });
  VariableSet taken = 0;
  for (int inner = stage.loop_count() - 1; inner >= 0; --inner) {
    const Loop& loop = stage.loops[inner];
    if (loop.ragged_axis >= 0) continue;
    for (int outer = inner - 1; outer >= 0; --outer) {
      if (stage.loops[outer].kind != loop.kind) continue;
      const auto continues = [&](const Index* index) {
        return index->Stride(outer) == index->Stride(inner) * loop.extent;
      };
      if (!(taken & Only(outer)) && std::ranges::all_of(indices, continues)) {
        continuations[inner] = outer;
        taken |= Only(outer);
        break;
      }
      if (RunsInOrder(stage, inner)) break;  // Passing this one would change the order.
    }
  }
  return continuations;
}

VariableSet ChainOf(int loop, const std::vector<int>& continuations) {
  VariableSet chain = 0;
  for (; loop >= 0; loop = continuations[loop]) chain |= Only(loop);
  return chain;
}

void CollapseLoops(Stage& stage, NodeGraph& graph) {
  const std::vector<int> continuations = FindContinuations(stage);
  VariableSet absorbed = 0;
  for (const int outer : continuations) absorbed |= outer >= 0 ? Only(outer) : 0;
  if (absorbed == 0) return;
  const std::vector<Loop> loops = std::exchange(stage.loops, {});
  Substitution substitution(&graph);
  for (int i = 0; i < static_cast<int>(loops.size()); ++i) {
    if (absorbed & Only(i)) {
      substitution.Set(i, 0);
      continue;
    }
    Loop loop = loops[i];
    for (int outer = continuations[i]; outer >= 0; outer = continuations[outer]) {
      loop.ragged_axis = loops[outer].ragged_axis;
      loop.last_extent = loops[outer].last_extent * loop.extent;
      loop.extent *= loops[outer].extent;
    }
    substitution.Set(i, graph.Variable(stage.loop_count(), loop.extent));
    stage.loops.push_back(loop);
  }
  Substitute(stage, substitution);
}

void ReorderLoops(Stage& stage, NodeGraph& graph, absl::Span<const int> order) {
  const std::vector<Loop> loops = std::exchange(stage.loops, {});
  Substitution substitution(&graph);
  for (const int old : order) {
    if (old != stage.loop_count()) {
      substitution.Set(old, graph.Variable(stage.loop_count(), loops[old].extent));
    }
    stage.loops.push_back(loops[old]);
  }
  Substitute(stage, substitution);
}

void SortLoops(Stage& stage, NodeGraph& graph, const Index& parallel, const Index& combined) {
  std::vector<int> order(stage.loops.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int loop) {
    const bool is_combined = stage.loops[loop].kind == Loop::Kind::kCombined;
    const int64_t stride = RunsInOrder(stage, loop) ? 0 : (is_combined ? combined : parallel).Stride(loop);
    return std::pair(is_combined, -std::abs(stride));
  });
  ReorderLoops(stage, graph, order);
}

void UnrollLoop(Stage& stage, NodeGraph& graph, int loop) {
  std::vector<Store> stores;
  for (int64_t iteration = 0; iteration < stage.loops[loop].extent; ++iteration) {
    Stage copy{.stores = stage.stores};
    Substitution substitution(&graph);
    substitution.Set(loop, iteration);
    Substitute(copy, substitution);
    stores.insert(stores.end(), copy.stores.begin(), copy.stores.end());
  }
  stage.stores = std::move(stores);
  std::vector<int> others;
  for (int i = 0; i < stage.loop_count(); ++i) {
    if (i != loop) others.push_back(i);
  }
  ReorderLoops(stage, graph, others);
}

Stage Outline(Stage& stage, Program& program, const Node* node, int minor_loop) {
  NodeGraph& graph = program.graph;
  std::vector<int> order;
  for (int i = 0; i < stage.loop_count(); ++i) {
    if (node->variables & Only(i)) order.push_back(i);
  }
  std::ranges::stable_partition(order, [&](int loop) { return loop != minor_loop; });
  Index position;
  for (const int loop : order) {
    position = position * stage.loops[loop].extent + graph.Variable(loop, stage.loops[loop].extent);
  }
  const ArrayId array = program.AddArray({node->type, stage.Iterations(node->variables)});

  Stage outlined{.loops = stage.loops, .stores = {{array, position, node}}, .location = stage.location};
  for (Loop& loop : outlined.loops) loop.kind = Loop::Kind::kParallel;
  ReorderLoops(outlined, graph, order);

  Substitution substitution(&graph);
  substitution.Set(node, graph.Load(array, node->type, position));
  Substitute(stage, substitution);
  return outlined;
}

}  // namespace kiln
