#pragma once

#include "xla/hlo/builder.h"

namespace kiln {

// Whether all that a region does is arithmetic on scalars.
bool IsElementwiseRegion(const Computation& region);

// Applies a region from scalars to scalars to each element of `arrays`, which have the same dimensions. An
// elementwise region becomes operations on whole arrays, and any other a loop over the elements.
Values MapRegion(Builder& builder, const Computation& region, ValueSpan arrays);

}  // namespace kiln
