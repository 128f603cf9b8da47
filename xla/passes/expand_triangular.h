#pragma once

#include "absl/status/statusor.h"
#include "xla/hlo/ir.h"

namespace kiln {

// Replaces Cholesky factorisations and triangular solves by elimination, one pivot at a time. A matrix that
// is not positive definite gets NaNs in its factor.
absl::StatusOr<bool> ExpandTriangular(Module& module);

}  // namespace kiln
