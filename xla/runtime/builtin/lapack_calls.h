// JAX's calls of LAPACK, on batches of dense column-major matrices.
#pragma once

#include <complex>
#include <cstdint>

#include "xla/runtime/linear_algebra/lapack.h"

namespace kiln::lapack {

struct Call {
  int64_t batch, rows, columns;  // Of the matrices that are decomposed or overwritten.
  // The number of reflectors, the columns of an SVD's u, or the rows of its vt.
  int64_t count, second_count;
  Side side;
  Half half;
  Form form;
  bool has_unit_diagonal, wants_vectors;
};

// Names each routine, and its symbol's middle, to macro(Routine, name, T, letter).
#define KILN_LAPACK_ROUTINES_OF(macro, T, letter)                                                    \
  macro(Potrf, potrf, T, letter) macro(Getrf, getrf, T, letter) macro(Trsm, trsm, T, letter)         \
      macro(Gtsv, gtsv, T, letter) macro(Geqrf, geqrf, T, letter) macro(Orgqr, orgqr, T, letter)     \
          macro(Ormqr, ormqr, T, letter) macro(Syevd, syevd, T, letter) macro(Geev, geev, T, letter) \
              macro(Gesdd, gesdd, T, letter)
#define KILN_LAPACK_ROUTINES(macro)                      \
  KILN_LAPACK_ROUTINES_OF(macro, float, s)               \
  KILN_LAPACK_ROUTINES_OF(macro, double, d)              \
  KILN_LAPACK_ROUTINES_OF(macro, std::complex<float>, c) \
  KILN_LAPACK_ROUTINES_OF(macro, std::complex<double>, z)

// Each has a symbol of its own, such as kiln_spotrf, so that native output takes only those that it calls.
#define KILN_DECLARE(Routine, name, T, letter) \
  extern "C" bool kiln_##letter##name(const void* call, void* const* buffers);
KILN_LAPACK_ROUTINES(KILN_DECLARE)
#undef KILN_DECLARE

}  // namespace kiln::lapack
