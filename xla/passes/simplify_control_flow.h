#pragma once

#include "absl/status/statusor.h"
#include "xla/hlo/ir.h"

namespace kiln {

// Inlines a conditional whose branch is known, bypasses loops and conditionals for values that they only hand
// on, and rebuilds constants, iotas and broadcasts inside the regions that they are passed to.
absl::StatusOr<bool> SimplifyControlFlow(Module& module);

}  // namespace kiln
