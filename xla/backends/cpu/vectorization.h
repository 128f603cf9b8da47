// Which of a stage's loops a CPU's vectors should run along.
#pragma once

#include "absl/functional/function_ref.h"
#include "xla/codegen/target.h"
#include "xla/fusion/tile_cost.h"
#include "xla/kernel/stage.h"

namespace kiln::cpu {

// About how many instructions compute the node from its operands, not counting loads.
double InstructionCount(const Node& node);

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

}  // namespace kiln::cpu
