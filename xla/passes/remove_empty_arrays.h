#pragma once

#include "absl/status/statusor.h"
#include "xla/hlo/ir.h"

namespace kiln {

// Afterwards an empty array is a constant, an unused parameter of the program or an unused result of a custom
// call, and only custom calls and the results of the program read one. Calls must have been inlined.
absl::StatusOr<bool> RemoveEmptyArrays(Module& module);

}  // namespace kiln
