#pragma once

#include "absl/status/statusor.h"
#include "xla/hlo/ir.h"

namespace kiln {

// Removes what neither a result nor a side effect needs: instructions, loop carries, the operands and results
// of conditionals and barriers, and the arrays that a variadic reduction or sort takes along.
absl::StatusOr<bool> EliminateDeadCode(Module& module);

}  // namespace kiln
