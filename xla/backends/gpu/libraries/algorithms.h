// Linear algebra as loops of array operations, in LAPACK's conventions. Each takes batches of matrices, f32,
// f64 or complex. A vector is a row unless it says otherwise, and `info` has one s32 for each matrix.
#pragma once

#include <cstdint>

#include "xla/passes/tensor.h"

namespace kiln::gpu::algorithms {

// In householder.cc.
Tensors Geqrf(const Tensor& a);  // R with the reflectors below it, and their taus.
Tensor Orgqr(const Tensor& reflectors, const Tensor& taus, int64_t columns);  // The first columns of Q.
Tensor Ormqr(const Tensor& reflectors, const Tensor& taus, const Tensor& c, bool left, bool adjoint);
Tensors Sytrd(const Tensor& a, bool lower);  // The reflectors, the diagonal, the one beside it, and the taus.

// In jacobi.cc.
Tensors Syevd(const Tensor& a, bool lower);  // The vectors, the ascending values, and info.
// For a matrix that is not wide: the descending values, the first columns of u, v^H, and info.
Tensors Gesvd(const Tensor& a, int64_t u_columns);

// In recurrences.cc.
// With partial pivoting; gives the solution and info. The diagonals are columns of one length, in which
// below[0] and above[n - 1] are ignored. With `perturbs`, a pivot that would overflow the solution is
// enlarged.
Tensors Gtsv(const Tensor& below, const Tensor& diagonal, const Tensor& above, const Tensor& b,
             bool perturbs);
Tensor UpdateCholesky(const Tensor& r,
                      const Tensor& w);  // The upper factor of r^T r + w^T w, which are real.
Tensor PermutationOfPivots(const Tensor& pivots, int64_t size);  // The pivots count from 0.

}  // namespace kiln::gpu::algorithms
