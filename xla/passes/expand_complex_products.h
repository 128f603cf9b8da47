#pragma once

#include "absl/status/statusor.h"
#include "xla/hlo/ir.h"

namespace kiln {

// Replaces dots and convolutions of complex numbers by those of their real and imaginary parts.
absl::StatusOr<bool> ExpandComplexProducts(Module& module);

}  // namespace kiln
