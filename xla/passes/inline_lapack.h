#pragma once

#include "absl/status/statusor.h"
#include "xla/hlo/ir.h"

namespace kiln {

// Replaces calls of the LAPACK routines potrf, trsm and getrf on tiny real matrices by array operations,
// where they run often enough to repay compiling them: in a loop, or on a batch. Leaves Cholesky
// factorisations and triangular solves for ExpandTriangular.
absl::StatusOr<bool> InlineLapack(Module& module);

}  // namespace kiln
