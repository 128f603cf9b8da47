#pragma once

#include "absl/status/statusor.h"
#include "xla/hlo/ir.h"

namespace kiln {

// Replaces rng-bit-generator by integer arithmetic that gives the bits and the next state of XLA:CPU.
absl::StatusOr<bool> ExpandRandomBits(Module& module);

}  // namespace kiln
