// The dense decompositions in the C API of cuSOLVER 11 and 12, and those that cuBLAS has in its place.
// Matrices are column-major, and each is followed by its column stride.
#pragma once

#include <array>
#include <string_view>

#include "absl/status/statusor.h"
#include "xla/base/element_type.h"
#include "xla/stream_executor/libraries/library.h"

namespace kiln::libraries {

#define KILN_SOLVER_FUNCTIONS(X)                       \
  X(cusolverDnCreate, (void** handle))                 \
  X(cusolverDnSetStream, (void* handle, void* stream)) \
  X(cusolverDnCreateSyevjInfo, (void** settings))      \
  X(cusolverDnCreateGesvdjInfo, (void** settings))

#define KILN_BLAS_FUNCTIONS(X)        \
  X(cublasCreate_v2, (void** handle)) \
  X(cublasSetStream_v2, (void* handle, void* stream))

// These exist for each element type, as X(name for real types, name for complex ones, parameters).
#define KILN_SOLVER_ROUTINES(X)                                                                              \
  X(potrf_bufferSize, potrf_bufferSize, (void* handle, int half, int n, void* a, int lda, int* work_size))   \
  X(potrf, potrf, (void* handle, int half, int n, void* a, int lda, void* work, int work_size, int* info))   \
  X(potrfBatched, potrfBatched, (void* handle, int half, int n, void** a, int lda, int* info, int batch))    \
  X(getrf_bufferSize, getrf_bufferSize, (void* handle, int m, int n, void* a, int lda, int* work_size))      \
  X(getrf, getrf, (void* handle, int m, int n, void* a, int lda, void* work, int* pivots, int* info))        \
  X(geqrf_bufferSize, geqrf_bufferSize, (void* handle, int m, int n, void* a, int lda, int* work_size))      \
  X(geqrf, geqrf,                                                                                            \
    (void* handle, int m, int n, void* a, int lda, void* taus, void* work, int work_size, int* info))        \
  X(orgqr_bufferSize, ungqr_bufferSize,                                                                      \
    (void* handle, int m, int n, int k, void* a, int lda, void* taus, int* work_size))                       \
  X(orgqr, ungqr,                                                                                            \
    (void* handle, int m, int n, int k, void* a, int lda, void* taus, void* work, int work_size, int* info)) \
  X(ormqr_bufferSize, unmqr_bufferSize,                                                                      \
    (void* handle, int side, int form, int m, int n, int k, void* a, int lda, void* taus, void* c, int ldc,  \
     int* work_size))                                                                                        \
  X(ormqr, unmqr,                                                                                            \
    (void* handle, int side, int form, int m, int n, int k, void* a, int lda, void* taus, void* c, int ldc,  \
     void* work, int work_size, int* info))                                                                  \
  X(syevd_bufferSize, heevd_bufferSize,                                                                      \
    (void* handle, int wants_vectors, int half, int n, void* a, int lda, void* values, int* work_size))      \
  X(syevd, heevd,                                                                                            \
    (void* handle, int wants_vectors, int half, int n, void* a, int lda, void* values, void* work,           \
     int work_size, int* info))                                                                              \
  X(syevjBatched_bufferSize, heevjBatched_bufferSize,                                                        \
    (void* handle, int wants_vectors, int half, int n, void* a, int lda, void* values, int* work_size,       \
     void* settings, int batch))                                                                             \
  X(syevjBatched, heevjBatched,                                                                              \
    (void* handle, int wants_vectors, int half, int n, void* a, int lda, void* values, void* work,           \
     int work_size, int* info, void* settings, int batch))                                                   \
  X(gesvd_bufferSize, gesvd_bufferSize, (void* handle, int m, int n, int* work_size))                        \
  X(gesvd, gesvd,                                                                                            \
    (void* handle, signed char u_job, signed char vt_job, int m, int n, void* a, int lda, void* values,      \
     void* u, int ldu, void* vt, int ldvt, void* work, int work_size, void* unconverged, int* info))         \
  X(gesvdj_bufferSize, gesvdj_bufferSize,                                                                    \
    (void* handle, int wants_vectors, int is_thin, int m, int n, void* a, int lda, void* values, void* u,    \
     int ldu, void* v, int ldv, int* work_size, void* settings))                                             \
  X(gesvdj, gesvdj,                                                                                          \
    (void* handle, int wants_vectors, int is_thin, int m, int n, void* a, int lda, void* values, void* u,    \
     int ldu, void* v, int ldv, void* work, int work_size, int* info, void* settings))                       \
  X(gesvdjBatched_bufferSize, gesvdjBatched_bufferSize,                                                      \
    (void* handle, int wants_vectors, int m, int n, void* a, int lda, void* values, void* u, int ldu,        \
     void* v, int ldv, int* work_size, void* settings, int batch))                                           \
  X(gesvdjBatched, gesvdjBatched,                                                                            \
    (void* handle, int wants_vectors, int m, int n, void* a, int lda, void* values, void* u, int ldu,        \
     void* v, int ldv, void* work, int work_size, int* info, void* settings, int batch))

#define KILN_BLAS_ROUTINES(X)                                                                            \
  X(trsm_v2, trsm_v2,                                                                                    \
    (void* handle, int side, int half, int form, int has_unit_diagonal, int m, int n, const void* alpha, \
     void* a, int lda, void* b, int ldb))                                                                \
  X(trsmBatched, trsmBatched,                                                                            \
    (void* handle, int side, int half, int form, int has_unit_diagonal, int m, int n, const void* alpha, \
     void** a, int lda, void** b, int ldb, int batch))                                                   \
  X(getrfBatched, getrfBatched, (void* handle, int n, void** a, int lda, int* pivots, int* info, int batch))

enum SolverHalf : int { kLowerHalf = 0, kUpperHalf = 1 };
enum SolverSide : int { kLeftSide = 0, kRightSide = 1 };
enum SolverForm : int { kPlainForm = 0, kTransposedForm = 1, kAdjointForm = 2 };

// In the order of the letters S, D, C and Z.
inline constexpr std::array kSolverTypes = {ElementType::kF32, ElementType::kF64, ElementType::kC64,
                                            ElementType::kC128};
inline constexpr int kLargestBatchedJacobi = 32;  // Rows or columns.

struct SolverRoutines {
  std::string_view name = "cuSOLVER";
#define KILN_DECLARE(real, complex, parameters) KILN_LIBRARY_FUNCTION(real, parameters)
  KILN_SOLVER_ROUTINES(KILN_DECLARE)
  KILN_BLAS_ROUTINES(KILN_DECLARE)
#undef KILN_DECLARE
};

struct SolverApi {
  struct Handles {
    void *solver, *blas;
    void *syevj_settings, *gesvdj_settings;  // The defaults: sorted results, to machine precision.
  };

  static absl::StatusOr<SolverApi> Load(Vendor vendor);
  absl::Status Open(Handles& handles) const;

  std::string_view name = "cuSOLVER";
  KILN_SOLVER_FUNCTIONS(KILN_LIBRARY_FUNCTION)
  KILN_BLAS_FUNCTIONS(KILN_LIBRARY_FUNCTION)
  std::array<SolverRoutines, kSolverTypes.size()> routines;
};

}  // namespace kiln::libraries
