// The decompositions by reflections and rotations. They are in one file since they share most of the code
// that Eigen instantiates for them.
#include <algorithm>
#include <cmath>
#include <span>

#include "xla/runtime/linear_algebra/eigen.h"

// After the settings in eigen.h.
#include "eigen3/Eigen/Eigenvalues"
#include "eigen3/Eigen/QR"
#include "eigen3/Eigen/SVD"

namespace kiln::lapack {
namespace {

// Multiplies `c` on the left by the product of the reflectors, or by its adjoint.
template <typename W>
void Reflect(const Eigen::MatrixX<W>& reflectors, const Eigen::VectorX<W>& taus, bool adjoint,
             Eigen::MatrixX<W>& c) {
  const auto q = Eigen::householderSequence(reflectors, taus);
  if (adjoint) return c.applyOnTheLeft(q.adjoint());
  c.applyOnTheLeft(q);
}

// A power of two near the largest magnitude. Dividing by it keeps sums of squares in range.
template <typename W>
double ScaleOf(const Eigen::MatrixX<W>& a) {
  double largest = 0;
  for (int64_t i = 0; i < a.size(); ++i) {
    largest = std::max({largest, std::abs(std::real(a(i))), std::abs(std::imag(a(i)))});
  }
  return std::isnormal(largest) ? std::ldexp(1.0, std::clamp(std::ilogb(largest), -1000, 1000)) : 1;
}

// LAPACK's choice among the multiples of a unit eigenvector.
void MakeLargestElementsReal(Eigen::MatrixXcd& vectors) {
  for (int64_t j = 0; j < vectors.cols(); ++j) {
    const std::span column(&vectors(0, j), vectors.rows());
    std::complex<double>& largest =
        *std::ranges::max_element(column, {}, [](auto z) { return std::norm(z); });
    if (largest.imag() == 0) continue;
    const std::complex<double> turn = std::conj(largest) / std::abs(largest);
    for (std::complex<double>& element : column) element *= turn;
    largest.imag(0);
  }
}

}  // namespace

template <typename T>
void Geqrf(Matrix<T> a, T* taus) {
  if (a.rows == 0 || a.columns == 0) return;
  auto scaled = Load(a);
  const double scale = ScaleOf(scaled);
  scaled *= 1 / scale;
  const Eigen::HouseholderQR<Eigen::MatrixX<Wide<T>>> qr(scaled);
  Store([&](int64_t i, int64_t j) { return qr.matrixQR()(i, j) * (i <= j ? scale : 1); }, a);
  // Eigen's reflectors are the adjoints of LAPACK's.
  Store([&](int64_t i, int64_t) { return Eigen::numext::conj(qr.hCoeffs()(i)); },
        Matrix<T>{taus, qr.hCoeffs().size(), 1});
}

template <typename T>
void Orgqr(Matrix<T> a, int64_t count, const T* taus) {
  Eigen::MatrixX<Wide<T>> q = Eigen::MatrixX<Wide<T>>::Identity(a.rows, a.columns);
  if (count > 0) {
    Reflect<Wide<T>>(Load(Matrix<T>{a.data, a.rows, count, a.stride}), Load(Matrix<const T>{taus, count, 1}),
                     /*adjoint=*/false, q);
  }
  Store(q, a);
}

template <typename T>
void Ormqr(Side side, bool adjoint, Matrix<const T> a, const T* taus, Matrix<T> c) {
  if (a.columns == 0 || c.rows == 0 || c.columns == 0) return;
  const bool is_right = side == Side::kRight;
  auto product = Load(c);
  if (is_right) product.adjointInPlace();
  Reflect<Wide<T>>(Load(a), Load(Matrix<const T>{taus, a.columns, 1}), adjoint != is_right, product);
  if (is_right) product.adjointInPlace();
  Store(product, c);
}

template <typename T>
int Syevd(Half half, bool wants_vectors, Matrix<T> a, Real<T>* values) {
  if (a.rows == 0) return 0;
  auto lower = Load(a);
  if (half == Half::kUpper) lower.adjointInPlace();
  for (int64_t j = 0; j < a.rows; ++j) {
    std::fill_n(&lower(0, j), j, 0);
    lower(j, j) = std::real(lower(j, j));
  }
  if (!lower.allFinite()) return 1;
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixX<Wide<T>>> solver(
      lower, wants_vectors ? Eigen::ComputeEigenvectors : Eigen::EigenvaluesOnly);
  Store(solver.eigenvalues(), Matrix<Real<T>>{values, a.rows, 1});
  if (wants_vectors) Store(solver.eigenvectors(), a);
  return solver.info() == Eigen::Success ? 0 : 1;
}

template <typename T>
int Geev(Matrix<const T> a, std::complex<Real<T>>* values, Matrix<std::complex<Real<T>>> vectors) {
  if (a.rows == 0) return 0;
  using Solver =
      std::conditional_t<Eigen::NumTraits<T>::IsComplex, Eigen::ComplexEigenSolver<Eigen::MatrixXcd>,
                         Eigen::EigenSolver<Eigen::MatrixXd>>;
  auto scaled = Load(a);
  if (!scaled.allFinite()) return 1;
  const double scale = ScaleOf(scaled);
  scaled *= 1 / scale;
  const Solver solver(scaled, vectors.data != nullptr);
  if (solver.info() != Eigen::Success) return 1;
  Store([&](int64_t i, int64_t) { return solver.eigenvalues()(i) * scale; },
        Matrix<std::complex<Real<T>>>{values, a.rows, 1});
  if (vectors.data == nullptr) return 0;
  Eigen::MatrixXcd columns = solver.eigenvectors();
  if (scaled.isZero(0)) columns.setIdentity();  // Eigen would divide by zero.
  MakeLargestElementsReal(columns);
  Store(columns, vectors);
  return 0;
}

template <typename T>
int Gesdd(Matrix<const T> a, Real<T>* values, Matrix<T> u, Matrix<T> vt) {
  const int64_t count = std::min(a.rows, a.columns);
  if (count == 0) return 0;
  const unsigned wanted = u.data == nullptr
                              ? 0
                              : (u.columns > count ? Eigen::ComputeFullU : Eigen::ComputeThinU) |
                                    (vt.rows > count ? Eigen::ComputeFullV : Eigen::ComputeThinV);
  const Eigen::BDCSVD<Eigen::MatrixX<Wide<T>>> svd(Load(a), wanted);
  if (svd.info() != Eigen::Success) return 1;
  Store(svd.singularValues(), Matrix<Real<T>>{values, count, 1});
  if (wanted == 0) return 0;
  Store(svd.matrixU(), u);
  Store([&](int64_t i, int64_t j) { return Eigen::numext::conj(svd.matrixV()(j, i)); }, vt);
  return 0;
}

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type.
#define KILN_INSTANTIATE(T)                                                                  \
  template void Geqrf(Matrix<T>, T*);                                                        \
  template void Orgqr(Matrix<T>, int64_t, const T*);                                         \
  template void Ormqr(Side, bool, Matrix<const T>, const T*, Matrix<T>);                     \
  template int Syevd(Half, bool, Matrix<T>, Real<T>*);                                       \
  template int Geev(Matrix<const T>, std::complex<Real<T>>*, Matrix<std::complex<Real<T>>>); \
  template int Gesdd(Matrix<const T>, Real<T>*, Matrix<T>, Matrix<T>);
// NOLINTEND(bugprone-macro-parentheses)
KILN_FOR_EACH_LAPACK_TYPE(KILN_INSTANTIATE)

}  // namespace kiln::lapack
