#pragma once

#include "absl/types/span.h"
#include "xla/base/options.h"
#include "xla/fusion/tile_cost.h"

namespace kiln {

// The size along each axis of the tiles that --xla_cpu_matmul_tiling_{m,n,k}_dim ask of a product stage.
Dimensions CustomProductTiles(const Stage& product, absl::Span<const TileAxis> axes, const Options& options);

}  // namespace kiln
