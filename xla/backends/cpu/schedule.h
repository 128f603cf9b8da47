// How a stage's loops map onto a CPU's vectors and registers.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "xla/codegen/target.h"
#include "xla/fusion/tile_cost.h"
#include "xla/kernel/stage.h"

namespace kiln::cpu {

struct Vectorization {
  StageRate rate;
  // Loads that are not contiguous along the vector loop, and that the rate takes to have been made so by a
  // copy.
  Nodes rearranged;
};

// Picks the loop whose vectors are cheapest.
Vectorization ChooseVectorization(const Stage& stage, const Target& target);
// The same, where loads may be rearranged first. A copy of an array that `is_invariant` is made only once.
Vectorization ChooseVectorization(const Stage& stage, const Target& target,
                                  absl::FunctionRef<bool(ArrayId)> is_invariant);

// The other loop along which `load` is contiguous, if a copy of it is a transposition; or -1.
int FindTransposedLoop(const Stage& stage, const Node* load, int vector_loop);

struct Schedule {
  int vector_loop = -1;
  int lanes = 1;
  // Per loop: how many iterations, or vectors of them, are interleaved in one body.
  std::vector<int> unroll;
  // Iterations of the vector loop, if any, that get code of their own since no test on its index changes
  // there.
  int64_t interior_start = 0, interior_end = 0;
};

// Also collapses the stage's loops and puts them in the order in which they nest. The stage is one of
// `tiles`.
Schedule ChooseSchedule(Stage& stage, int64_t tiles, NodeGraph& graph, const Target& target);

}  // namespace kiln::cpu
