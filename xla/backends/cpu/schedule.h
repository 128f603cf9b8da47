// How a stage's loops map onto a CPU's vectors and registers.
#pragma once

#include <cstdint>
#include <vector>

#include "xla/codegen/target.h"
#include "xla/kernel/stage.h"

namespace kiln::cpu {

struct Schedule {
  int vector_loop = -1;
  int lanes = 1;
  // Per loop: how many iterations, or vectors of them, are interleaved in one body.
  std::vector<int> unroll;
  // Iterations of the innermost loop, if any, that get code of their own since no test on its index changes
  // there.
  int64_t interior_start = 0, interior_end = 0;
  // This many of the outermost loops take so long that they must watch for cancellation.
  int long_loops = 0;
  Nodes called;  // Long functions that occur so often that they are calls of one copy.
};

// Also collapses the stage's loops and puts them in the order in which they nest. The stage is one of
// `tiles`.
Schedule ChooseSchedule(Stage& stage, int64_t tiles, NodeGraph& graph, const Target& target);

}  // namespace kiln::cpu
