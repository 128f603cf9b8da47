#pragma once

#include "absl/status/statusor.h"
#include "xla/hlo/ir.h"

namespace kiln {

// Merges the instructions of a computation that apply the same pure operation to the same operands.
absl::StatusOr<bool> EliminateCommonSubexpressions(Module& module);

}  // namespace kiln
