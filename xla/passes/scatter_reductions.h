#pragma once

#include "absl/status/statusor.h"
#include "xla/hlo/ir.h"

namespace kiln {

// An all-reduce of which each device keeps only a part of its own becomes a reduce-scatter, which sends half
// as much. The gradient of a parameter that was gathered for its layer is such a sum.
absl::StatusOr<bool> ScatterReductions(Module& module);

}  // namespace kiln
