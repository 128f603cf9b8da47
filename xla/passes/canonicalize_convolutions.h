#pragma once

#include "absl/status/statusor.h"
#include "xla/hlo/ir.h"

namespace kiln {

// Afterwards no convolution reverses its window or dilates its input, and those that are matrix products are
// dots. The zeros that a dilation would insert are not multiplied, unless it is by thousands.
absl::StatusOr<bool> CanonicalizeConvolutions(Module& module);

}  // namespace kiln
