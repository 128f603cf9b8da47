// Changes to a stage's loops that keep its meaning.
#pragma once

#include <cstdint>
#include <vector>

#include "xla/kernel/program.h"

namespace kiln {

// Splits loops wherever that takes a division out of an index.
void SplitLoopsAtDivisions(Stage& stage, NodeGraph& graph);

// For each loop, another that merely continues it in every index, so that the two could be one; or -1.
std::vector<int> FindContinuations(const Stage& stage);
// The loop and those that continue it.
VariableSet ChainOf(int loop, const std::vector<int>& continuations);
// Makes one loop of each such chain.
void CollapseLoops(Stage& stage, NodeGraph& graph);

// Renumbers the loops: new loop i is old loop order[i]. A loop left out must no longer occur.
void ReorderLoops(Stage& stage, NodeGraph& graph, absl::Span<const int> order);

// Reorders the loops by descending stride, in `parallel` and `combined` for those of each kind, which go
// last. Those that must run in order keep it.
void SortLoops(Stage& stage, NodeGraph& graph, const Index& parallel, const Index& combined);

// Repeats the stores of a kMap for each iteration of a parallel loop, which goes away.
void UnrollLoop(Stage& stage, NodeGraph& graph, int loop);

// Moves the computation of `node` to a stage of its own, which is returned and must run first. Its array
// has one dimension for each loop that the node depends on, in order, but with `minor_loop` last.
Stage Outline(Stage& stage, Program& program, const Node* node, int minor_loop = -1);

}  // namespace kiln
