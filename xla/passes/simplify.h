#pragma once

#include "absl/status/statusor.h"
#include "xla/hlo/ir.h"

namespace kiln {

// Folds constants and applies algebraic identities. Every rule holds for all inputs, including NaN,
// infinities, signed zeros, overflow and indices out of range; only the sign and payload of a NaN may change.
absl::StatusOr<bool> Simplify(Module& module);

}  // namespace kiln
