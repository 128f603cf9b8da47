#pragma once

#include "absl/status/statusor.h"
#include "xla/hlo/ir.h"

namespace kiln {

// Folds a transpose of an operand or of the result of a dot into its dimension numbers.
absl::StatusOr<bool> FoldTransposes(Module& module);

}  // namespace kiln
