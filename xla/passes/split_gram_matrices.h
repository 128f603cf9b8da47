#pragma once

#include "absl/status/statusor.h"
#include "xla/hlo/ir.h"

namespace kiln {

// A large product of an array with itself, such as x^T x, is symmetric. Computes it in blocks, and mirrors
// those above the diagonal.
absl::StatusOr<bool> SplitGramMatrices(Module& module);

}  // namespace kiln
