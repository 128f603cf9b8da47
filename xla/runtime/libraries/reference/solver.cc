// cuSOLVER, and cuBLAS's triangular solves and batched LU.
#include <algorithm>
#include <complex>
#include <type_traits>
#include <vector>

#include "xla/runtime/libraries/reference/numbers.h"
#include "xla/runtime/libraries/reference/reference.h"
#include "xla/runtime/linear_algebra/lapack.h"

namespace kiln::libraries {
namespace reference {
namespace {

constexpr int kWorkSize = 64;  // In elements. Every routine that takes a workspace asks for this.

int CreateSettings(void** settings) {
  static int defaults;
  *settings = &defaults;
  return kSuccess;
}

// Serves every *_bufferSize function, whose only int* parameter is the answer.
template <typename... Parameters>
int WorkSize(Parameters... parameters) {
  const auto answer = [](auto parameter) {
    if constexpr (std::is_same_v<decltype(parameter), int*>) *parameter = kWorkSize;
  };
  (answer(parameters), ...);
  return kSuccess;
}

lapack::Half HalfOf(int half) { return half == kLowerHalf ? lapack::Half::kLower : lapack::Half::kUpper; }
lapack::Side SideOf(int side) { return side == kLeftSide ? lapack::Side::kLeft : lapack::Side::kRight; }
lapack::Form FormOf(int form) {
  return form == kPlainForm        ? lapack::Form::kPlain
         : form == kTransposedForm ? lapack::Form::kTransposed
                                   : lapack::Form::kAdjoint;
}

template <typename T>
struct Routines {
  using Real = lapack::Real<T>;
  using Matrix = lapack::Matrix<T>;
  static constexpr bool kIsComplex = !std::is_same_v<T, Real>;

  static Matrix View(void* data, int rows, int columns, int stride, int64_t number = 0) {
    return {static_cast<T*>(data) + number * stride * columns, rows, columns, stride};
  }
  static lapack::Matrix<const T> ConstView(void* data, int rows, int columns, int stride) {
    return {static_cast<const T*>(data), rows, columns, stride};
  }
  static T& At(const Matrix& matrix, int64_t row, int64_t column) {
    return matrix.data[column * matrix.stride + row];
  }

  static int Run(void* handle, bool is_valid, std::function<void()> routine) {
    return is_valid ? Enqueue(static_cast<Handle*>(handle)->stream, std::move(routine)) : kInvalidValue;
  }
  static int Run(void* handle, bool is_valid, void* work, int work_size, std::function<void()> routine) {
    return Run(handle, is_valid && work != nullptr && work_size >= kWorkSize, [=] {
      Spoil(work, kWorkSize * sizeof(T));
      routine();
    });
  }

  static int Potrf(void* handle, int half, int n, void* a, int lda, void* work, int work_size, int* info) {
    return Run(handle, lda >= n, work, work_size,
               [=] { *info = lapack::Potrf(HalfOf(half), View(a, n, n, lda)); });
  }

  // Uses the other half as workspace.
  static int PotrfBatched(void* handle, int half, int n, void** a, int lda, int* info, int batch) {
    return Run(handle, lda >= n, [=] {
      for (int i = 0; i < batch; ++i) {
        const Matrix matrix = View(a[i], n, n, lda);
        info[i] = lapack::Potrf(HalfOf(half), matrix);
        if (n > 1) Spoil(half == kLowerHalf ? &At(matrix, 0, 1) : &At(matrix, 1, 0), sizeof(T));
      }
    });
  }

  static int Getrf(void* handle, int m, int n, void* a, int lda, void* work, int* pivots, int* info) {
    return Run(handle, lda >= m, work, kWorkSize, [=] { *info = lapack::Getrf(View(a, m, n, lda), pivots); });
  }

  static int GetrfBatched(void* handle, int n, void** a, int lda, int* pivots, int* info, int batch) {
    return Run(handle, lda >= n, [=] {
      for (int64_t i = 0; i < batch; ++i) info[i] = lapack::Getrf(View(a[i], n, n, lda), pivots + i * n);
    });
  }

  static int Geqrf(void* handle, int m, int n, void* a, int lda, void* taus, void* work, int work_size,
                   int* info) {
    return Run(handle, lda >= m, work, work_size, [=] {
      lapack::Geqrf(View(a, m, n, lda), static_cast<T*>(taus));
      *info = 0;
    });
  }

  static int Orgqr(void* handle, int m, int n, int k, void* a, int lda, void* taus, void* work, int work_size,
                   int* info) {
    return Run(handle, lda >= m && m >= n && n >= k, work, work_size, [=] {
      lapack::Orgqr(View(a, m, n, lda), k, static_cast<const T*>(taus));
      *info = 0;
    });
  }

  static int Ormqr(void* handle, int side, int form, int m, int n, int k, void* a, int lda, void* taus,
                   void* c, int ldc, void* work, int work_size, int* info) {
    const int rows = side == kLeftSide ? m : n;
    const bool has_form = form == kPlainForm || form == (kIsComplex ? kAdjointForm : kTransposedForm);
    return Run(handle, lda >= rows && ldc >= m && k <= rows && has_form, work, work_size, [=] {
      lapack::Ormqr(SideOf(side), form != kPlainForm, ConstView(a, rows, k, lda), static_cast<const T*>(taus),
                    View(c, m, n, ldc));
      *info = 0;
    });
  }

  static int SyevjBatched(void* handle, int wants_vectors, int half, int n, void* a, int lda, void* values,
                          void* work, int work_size, int* info, void* settings, int batch) {
    const bool is_valid = lda >= n && (batch == 1 || (settings != nullptr && n <= kLargestBatchedJacobi));
    return Run(handle, is_valid, work, work_size, [=] {
      for (int64_t i = 0; i < batch; ++i) {
        info[i] = lapack::Syevd(HalfOf(half), wants_vectors, View(a, n, n, lda, i),
                                static_cast<Real*>(values) + i * n);
      }
    });
  }

  static int Syevd(void* handle, int wants_vectors, int half, int n, void* a, int lda, void* values,
                   void* work, int work_size, int* info) {
    return SyevjBatched(handle, wants_vectors, half, n, a, lda, values, work, work_size, info, nullptr, 1);
  }

  // Spoils `a`.
  static int Svd(bool wants_vectors, const Matrix& a, void* values, const Matrix& u, const Matrix& vt) {
    const int info = lapack::Gesdd(ConstView(a.data, a.rows, a.columns, a.stride), static_cast<Real*>(values),
                                   wants_vectors ? u : Matrix(), wants_vectors ? vt : Matrix());
    Spoil(a.data, a.rows * sizeof(T));
    return info;
  }

  static int Gesvd(void* handle, signed char u_job, signed char vt_job, int m, int n, void* a, int lda,
                   void* values, void* u, int ldu, void* vt, int ldvt, void* work, int work_size, void*,
                   int* info) {
    const bool has_jobs = u_job == vt_job && (u_job == 'N' || u_job == 'S' || u_job == 'A');
    return Run(handle, m >= n && lda >= m && ldu >= m && ldvt >= n && has_jobs, work, work_size, [=] {
      *info = Svd(u_job != 'N', View(a, m, n, lda), values, View(u, m, u_job == 'A' ? m : n, ldu),
                  View(vt, n, n, ldvt));
    });
  }

  // Gives v, and not its adjoint.
  static int JacobiSvd(bool wants_vectors, const Matrix& a, void* values, const Matrix& u, const Matrix& v) {
    std::vector<T> storage(v.rows * v.columns);
    const Matrix vt = View(storage.data(), v.columns, v.rows, v.columns);
    const int info = Svd(wants_vectors, a, values, u, vt);
    for (int64_t i = 0; wants_vectors && i < std::ssize(storage); ++i) {
      T& element = At(v, i / v.columns, i % v.columns) = storage[i];
      if constexpr (kIsComplex) element = std::conj(element);
    }
    return info;
  }

  static int Gesvdj(void* handle, int wants_vectors, int is_thin, int m, int n, void* a, int lda,
                    void* values, void* u, int ldu, void* v, int ldv, void* work, int work_size, int* info,
                    void* settings) {
    const int k = std::min(m, n);
    return Run(handle, settings != nullptr && lda >= m && ldu >= m && ldv >= n, work, work_size, [=] {
      *info = JacobiSvd(wants_vectors, View(a, m, n, lda), values, View(u, m, is_thin ? k : m, ldu),
                        View(v, n, is_thin ? k : n, ldv));
    });
  }

  static int GesvdjBatched(void* handle, int wants_vectors, int m, int n, void* a, int lda, void* values,
                           void* u, int ldu, void* v, int ldv, void* work, int work_size, int* info,
                           void* settings, int batch) {
    const bool is_valid =
        settings != nullptr && std::max(m, n) <= kLargestBatchedJacobi && lda >= m && ldu >= m && ldv >= n;
    return Run(handle, is_valid, work, work_size, [=] {
      for (int64_t i = 0; i < batch; ++i) {
        info[i] =
            JacobiSvd(wants_vectors, View(a, m, n, lda, i), static_cast<Real*>(values) + i * std::min(m, n),
                      View(u, m, m, ldu, i), View(v, n, n, ldv, i));
      }
    });
  }

  static int Trsm(void* handle, int side, int half, int form, int has_unit_diagonal, int m, int n,
                  const void* alpha, void* a, int lda, void* b, int ldb) {
    return Solve(handle, side, half, form, has_unit_diagonal, m, n, alpha, lda, ldb, 1,
                 [=](int) { return std::pair(a, b); });
  }

  // The tables are read in stream order, as a kernel would.
  static int TrsmBatched(void* handle, int side, int half, int form, int has_unit_diagonal, int m, int n,
                         const void* alpha, void** a, int lda, void** b, int ldb, int batch) {
    return Solve(handle, side, half, form, has_unit_diagonal, m, n, alpha, lda, ldb, batch,
                 [=](int i) { return std::pair(a[i], b[i]); });
  }

  static int Solve(void* handle, int side, int half, int form, bool has_unit_diagonal, int m, int n,
                   const void* alpha, int lda, int ldb, int batch, auto matrices) {
    const int rows = side == kLeftSide ? m : n;
    return Run(handle, *static_cast<const T*>(alpha) == T(1) && lda >= rows && ldb >= m, [=] {
      for (int i = 0; i < batch; ++i) {
        const auto [a, b] = matrices(i);
        lapack::Trsm(SideOf(side), HalfOf(half), FormOf(form), has_unit_diagonal,
                     ConstView(a, rows, rows, lda), View(b, m, n, ldb));
      }
    });
  }

  static SolverRoutines Table() {
    return {
        .name = "The emulator's cuSOLVER",
        .potrf_bufferSize = WorkSize,
        .potrf = Potrf,
        .potrfBatched = PotrfBatched,
        .getrf_bufferSize = WorkSize,
        .getrf = Getrf,
        .geqrf_bufferSize = WorkSize,
        .geqrf = Geqrf,
        .orgqr_bufferSize = WorkSize,
        .orgqr = Orgqr,
        .ormqr_bufferSize = WorkSize,
        .ormqr = Ormqr,
        .syevd_bufferSize = WorkSize,
        .syevd = Syevd,
        .syevjBatched_bufferSize = WorkSize,
        .syevjBatched = SyevjBatched,
        .gesvd_bufferSize = WorkSize,
        .gesvd = Gesvd,
        .gesvdj_bufferSize = WorkSize,
        .gesvdj = Gesvdj,
        .gesvdjBatched_bufferSize = WorkSize,
        .gesvdjBatched = GesvdjBatched,
        .trsm_v2 = Trsm,
        .trsmBatched = TrsmBatched,
        .getrfBatched = GetrfBatched,
    };
  }
};

}  // namespace
}  // namespace reference

template <>
absl::StatusOr<SolverApi> ReferenceApi(Vendor) {
  using reference::Handle;
  using reference::Routines;
  return SolverApi{
      .name = "The emulator's cuSOLVER",
      .cusolverDnCreate = reference::Create<Handle>,
      .cusolverDnSetStream = reference::SetStream,
      .cusolverDnCreateSyevjInfo = reference::CreateSettings,
      .cusolverDnCreateGesvdjInfo = reference::CreateSettings,
      .cublasCreate_v2 = reference::Create<Handle>,
      .cublasSetStream_v2 = reference::SetStream,
      .routines = {Routines<float>::Table(), Routines<double>::Table(),
                   Routines<std::complex<float>>::Table(), Routines<std::complex<double>>::Table()},
  };
}

}  // namespace kiln::libraries
