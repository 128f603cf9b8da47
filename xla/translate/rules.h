// The longer of the rules that operations.cc lists.
#pragma once

#include "absl/status/statusor.h"
#include "xla/translate/translation.h"

namespace kiln::rules {

using Result = absl::StatusOr<Values>;

// rules_movement.cc
Result Iota(Translation& translation);
Result BroadcastInDimensions(Translation& translation);
Result BroadcastLeading(Translation& translation);
Result Reshape(Translation& translation);
Result Slice(Translation& translation);
Result RealDynamicSlice(Translation& translation);
Result Pad(Translation& translation);
Result Gather(Translation& translation);
Result Scatter(Translation& translation);

// rules_reductions.cc
Result Reduce(Translation& translation);
Result ReduceWindow(Translation& translation);
Result SelectAndScatter(Translation& translation);
Result Convolve(Translation& translation);
Result DotGeneral(Translation& translation);
Result Dot(Translation& translation);

// rules_algorithms.cc
Result Sort(Translation& translation);
Result Fourier(Translation& translation);
Result TriangularSolve(Translation& translation);
Result RandomBits(Translation& translation);
Result RandomUniform(Translation& translation);

}  // namespace kiln::rules
