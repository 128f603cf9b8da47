// Linear algebra as loops of array operations, in LAPACK's conventions. Each takes batches of matrices, f32,
// f64 or complex. A vector is a row unless it says otherwise, and `info` has one s32 for each matrix.
#pragma once

#include <cstdint>

#include "xla/backends/gpu/libraries/array.h"

namespace kiln::gpu::algorithms {

// In householder.cc.
Arrays Geqrf(const Array& a);  // R with the reflectors below it, and their taus.
Array Orgqr(const Array& reflectors, const Array& taus, int64_t columns);  // The first columns of Q.
Array Ormqr(const Array& reflectors, const Array& taus, const Array& c, bool left, bool adjoint);
Arrays Sytrd(const Array& a, bool lower);  // The reflectors, the diagonal, the one beside it, and the taus.

// In jacobi.cc.
Arrays Syevd(const Array& a, bool lower);  // The vectors, the ascending values, and info.
// For a matrix that is not wide: the descending values, the first columns of u, v^H, and info.
Arrays Gesvd(const Array& a, int64_t u_columns);

// In recurrences.cc.
// With partial pivoting; gives the solution and info. The diagonals are columns of one length, in which
// below[0] and above[n - 1] are ignored. With `perturbs`, a pivot that would overflow the solution is
// enlarged.
Arrays Gtsv(const Array& below, const Array& diagonal, const Array& above, const Array& b, bool perturbs);
Array UpdateCholesky(const Array& r, const Array& w);  // The upper factor of r^T r + w^T w, which are real.
Array PermutationOfPivots(const Array& pivots, int64_t size);  // The pivots count from 0.

}  // namespace kiln::gpu::algorithms
