#pragma once

#include "absl/status/statusor.h"
#include "xla/hlo/ir.h"

namespace kiln {

// StableHLO transforms only trailing dimensions, so JAX transposes others there and back. This has the FFT
// name its axes instead, and sees through the padding, cropping, conversion and scaling in between.
absl::StatusOr<bool> FoldFftTransposes(Module& module);

}  // namespace kiln
