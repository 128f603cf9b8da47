// Cuts a group of stages into the tiles of one kernel.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "xla/fusion/tile_cost.h"
#include "xla/kernel/program.h"

namespace kiln {

// Whether `variable` alone decides the digit (position / stride) % extent of this position. If that holds for
// every access to an array, cutting along the variable gives each tile elements of its own.
bool OwnsDigit(const Index& position, int variable, int64_t stride, int64_t extent);

// Tiles the stages of `kernel`, and shrinks its `internal` arrays to one tile. A reduction that is cut along
// a combined loop leaves partial results: the stages that finish them are returned, and must run next.
std::vector<Stage> ApplyTiling(Program& program, Step& kernel, absl::Span<const TileAxis> axes,
                               DimensionSpan sizes, absl::Span<const ArrayId> internal);

}  // namespace kiln
