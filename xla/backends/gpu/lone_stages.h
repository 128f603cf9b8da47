// Stages that fusion has left alone, and that need more than one pass to run well on a GPU.
#pragma once

#include "xla/kernel/program.h"

namespace kiln::gpu {

// A map that loads along another loop than it stores along goes through a square of shared memory, so that
// both are coalesced.
void TileTransposes(Program& program);

// A scan of a few long lines becomes scans of their pieces, a scan of the pieces' totals, and a map.
void SplitLongScans(Program& program);

}  // namespace kiln::gpu
