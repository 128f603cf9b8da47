#pragma once

#include "absl/status/statusor.h"
#include "xla/hlo/ir.h"

namespace kiln {

// Turns a reduce-window that reaches from each element back to the start of a dimension, or on to its end,
// into a scan. JAX writes cumsum and its kin in that quadratic form.
absl::StatusOr<bool> RecognizeScans(Module& module);

}  // namespace kiln
