// The decompositions into triangles, and the solvers.
#include <algorithm>
#include <utility>

#include "xla/runtime/linear_algebra/eigen.h"

// After the settings in eigen.h.
#include "eigen3/Eigen/Cholesky"
#include "eigen3/Eigen/LU"

namespace kiln::lapack {
namespace {

template <typename W>
void SolveLower(const Eigen::MatrixX<W>& a, Eigen::MatrixX<W>& b) {
  a.template triangularView<Eigen::Lower>().solveInPlace(b);
}

}  // namespace

template <typename T>
int Potrf(Half half, Matrix<T> a) {
  if (a.rows == 0) return 0;
  auto factor = Load(a);
  const bool is_lower = half == Half::kLower;
  if (!is_lower) factor.transposeInPlace();
  // The public classes take only square matrices, and do not say where they failed.
  int64_t failure = Eigen::internal::llt_inplace<Wide<T>, Eigen::Lower>::blocked(factor);
  for (int64_t i = 0; i < a.rows && failure < 0; ++i) {
    if (std::isnan(std::real(factor(i, i)))) failure = i;
  }
  for (int64_t j = 0; j < a.rows; ++j) {
    for (int64_t i = j; i < a.rows; ++i) {
      a.data[is_lower ? i + j * a.stride : j + i * a.stride] = static_cast<T>(factor(i, j));
    }
  }
  return static_cast<int>(failure + 1);
}

template <typename T>
int Getrf(Matrix<T> a, int32_t* pivots) {
  const int64_t count = std::min(a.rows, a.columns);
  if (count == 0) return 0;
  auto factors = Load(Matrix<T>{a.data, a.rows, count, a.stride});
  int32_t exchanges;
  const int64_t zero_pivot = Eigen::internal::partial_lu_impl<Wide<T>, Eigen::ColMajor, int32_t>::blocked_lu(
      a.rows, count, factors.data(), a.rows, pivots, exchanges);
  Store(factors, Matrix<T>{a.data, a.rows, count, a.stride});
  if (a.columns > count) {
    const Matrix<T> rest{a.data + count * a.stride, a.rows, a.columns - count, a.stride};
    auto columns = Load(rest);
    for (int64_t i = 0; i < count; ++i) columns.row(i).swap(columns.row(pivots[i]));
    factors.diagonal().setOnes();
    SolveLower(factors, columns);
    Store(columns, rest);
  }
  for (int64_t i = 0; i < count; ++i) ++pivots[i];
  return static_cast<int>(zero_pivot + 1);
}

// Every case becomes a lower triangle on the left: by transposing the equation, and by reversing its order.
template <typename T>
void Trsm(Side side, Half half, Form form, bool has_unit_diagonal, Matrix<const T> a, Matrix<T> b) {
  if (b.rows == 0 || b.columns == 0) return;
  const bool is_left = side == Side::kLeft, transposes = (form == Form::kPlain) != is_left;
  const bool reverses = (half == Half::kLower) == transposes;
  const auto order = [&](int64_t i) { return reverses ? a.rows - 1 - i : i; };
  Eigen::MatrixX<Wide<T>> lower(a.rows, a.rows), x(a.rows, is_left ? b.columns : b.rows);
  for (int64_t j = 0; j < a.rows; ++j) {
    for (int64_t i = j; i < a.rows; ++i) {
      const T element = a.data[transposes ? order(j) + order(i) * a.stride : order(i) + order(j) * a.stride];
      lower(i, j) = form == Form::kAdjoint ? Eigen::numext::conj(element) : element;
    }
    if (has_unit_diagonal) lower(j, j) = 1;
  }
  const auto unknown = [&](int64_t i, int64_t j) -> auto& {
    return is_left ? x(order(i), j) : x(order(j), i);
  };
  for (int64_t j = 0; j < b.columns; ++j) {
    for (int64_t i = 0; i < b.rows; ++i) unknown(i, j) = b.data[i + j * b.stride];
  }
  SolveLower(lower, x);
  Store(unknown, b);
}

template <typename T>
int Gtsv(T* below, T* diagonal, T* above, Matrix<T> b) {
  const int64_t n = b.rows;
  const auto at = [&](int64_t i, int64_t j) -> T& { return b.data[i + j * b.stride]; };
  T* const second_above = below;  // What exchanging rows fills in takes the place of what is eliminated.
  for (int64_t i = 0; i < n; ++i) {
    T lower = i + 1 < n ? std::exchange(below[i], T()) : T();
    if (std::abs(lower) > std::abs(diagonal[i])) {
      std::swap(lower, diagonal[i]);
      std::swap(above[i], diagonal[i + 1]);
      if (i + 2 < n) std::swap(second_above[i], above[i + 1]);
      for (int64_t j = 0; j < b.columns; ++j) std::swap(at(i, j), at(i + 1, j));
    }
    if (diagonal[i] == T()) return static_cast<int>(i + 1);
    if (i + 1 == n) break;
    const T factor = lower / diagonal[i];
    diagonal[i + 1] -= factor * above[i];
    if (i + 2 < n) above[i + 1] -= factor * second_above[i];
    for (int64_t j = 0; j < b.columns; ++j) at(i + 1, j) -= factor * at(i, j);
  }
  for (int64_t j = 0; j < b.columns; ++j) {
    for (int64_t i = n - 1; i >= 0; --i) {
      if (i + 1 < n) at(i, j) -= above[i] * at(i + 1, j);
      if (i + 2 < n) at(i, j) -= second_above[i] * at(i + 2, j);
      at(i, j) /= diagonal[i];
    }
  }
  return 0;
}

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type.
#define KILN_INSTANTIATE(T)                                               \
  template int Potrf(Half, Matrix<T>);                                    \
  template int Getrf(Matrix<T>, int32_t*);                                \
  template void Trsm(Side, Half, Form, bool, Matrix<const T>, Matrix<T>); \
  template int Gtsv(T*, T*, T*, Matrix<T>);
// NOLINTEND(bugprone-macro-parentheses)
KILN_FOR_EACH_LAPACK_TYPE(KILN_INSTANTIATE)

}  // namespace kiln::lapack
