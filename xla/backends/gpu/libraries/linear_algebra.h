// The custom calls that JAX's lowerings emit, implemented without JAX's GPU plugin.
#pragma once

#include "absl/status/statusor.h"
#include "xla/backends/gpu/libraries/catalog.h"
#include "xla/hlo/ir.h"

namespace kiln::gpu {

// Replaces JAX's calls to cuSOLVER, hipSOLVER, LAPACK and its own GPU kernels, and hands large Cholesky
// decompositions and triangular solves to the library. General eigenproblems and pivoted QR, for which JAX
// too leaves the GPU, become calls to the host's LAPACK. Goes before custom calls lose their layouts.
absl::StatusOr<bool> LowerLinearAlgebra(Module& module, Catalog& catalog);

}  // namespace kiln::gpu
