#pragma once

#include "xla/codegen/target.h"
#include "xla/fusion/tile_cost.h"
#include "xla/kernel/program.h"

namespace kiln::cpu {

// Gives each stage the form that a CPU runs best: products and transpositions go to the runtime's routines,
// tiny loops are unrolled, and operands that lie the wrong way for vectors are rearranged first, outside
// every loop that does not change them. Kernels still have one stage each afterwards.
void SelectStages(Program& program, const Target& target);

// How fast such a stage runs.
StageRate RateOf(const Stage& stage, const Target& target);

}  // namespace kiln::cpu
