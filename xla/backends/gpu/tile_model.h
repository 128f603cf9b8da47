// How to cut a group of stages into tiles for a GPU, where a tile of several stages is one block.
#pragma once

#include "xla/base/options.h"
#include "xla/kernel/program.h"

namespace kiln::gpu {

// Fuses stages through shared memory, as along the rows of a softmax, and splits reductions that have too few
// results to keep the GPU busy.
void FuseIntoBlocks(Program& program, const Options& options);

}  // namespace kiln::gpu
