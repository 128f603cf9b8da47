// Eigen takes long to compile, so every routine copies its matrices into one of just two of its types.
#pragma once

#include <complex>
#include <type_traits>

#define EIGEN_DONT_PARALLELIZE
#define EIGEN_NO_DEPRECATED_WARNING
#define EIGEN_NO_IO
// Blocks come from the heap, since the caller's stack may be small.
#define EIGEN_STACK_ALLOCATION_LIMIT 16384
#include "eigen3/Eigen/Core"
#include "xla/runtime/linear_algebra/lapack.h"

// LAPACK pivots by this measure, and not by the modulus.
template <>
struct Eigen::internal::scalar_score_coeff_op<std::complex<double>> {
  using result_type = double;  // NOLINT(readability-identifier-naming)
  double operator()(const std::complex<double>& z) const { return std::abs(z.real()) + std::abs(z.imag()); }
};
template <>
struct Eigen::internal::functor_traits<Eigen::internal::scalar_score_coeff_op<std::complex<double>>> {
  enum { Cost = 3, PacketAccess = 0 };  // NOLINT(readability-identifier-naming)
};

#define KILN_FOR_EACH_LAPACK_TYPE(macro) \
  macro(float) macro(double) macro(std::complex<float>) macro(std::complex<double>)

namespace kiln::lapack {

template <typename T>
using Wide = std::conditional_t<Eigen::NumTraits<T>::IsComplex, std::complex<double>, double>;

template <typename T>
Eigen::MatrixX<Wide<std::remove_const_t<T>>> Load(Matrix<T> from) {
  Eigen::MatrixX<Wide<std::remove_const_t<T>>> to(from.rows, from.columns);
  for (int64_t j = 0; j < from.columns; ++j) std::copy_n(from.data + j * from.stride, from.rows, &to(0, j));
  return to;
}

// Sets each element of `to` to element(row, column).
template <typename T>
void Store(const auto& element, Matrix<T> to) {
  for (int64_t j = 0; j < to.columns; ++j) {
    for (int64_t i = 0; i < to.rows; ++i) to.data[i + j * to.stride] = static_cast<T>(element(i, j));
  }
}

}  // namespace kiln::lapack
