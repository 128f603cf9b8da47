#pragma once

#include "absl/types/span.h"
#include "xla/backends/custom/tuned_choices.h"
#include "xla/fusion/tile_cost.h"

namespace kiln {

// Makes the rows and columns of a tile tunable, in a CPU kernel that has a large matrix product or
// convolution. `sizes` starts as the cost model's choice. The depth is left alone, so the sums keep their
// order.
void TuneProductTiles(absl::Span<const StageProfile* const> stages, absl::Span<const TileAxis> axes,
                      int threads, TunedChoices& choices, Dimensions& sizes);

}  // namespace kiln
