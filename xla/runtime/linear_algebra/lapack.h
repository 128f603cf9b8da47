// Dense decompositions in LAPACK's conventions and under its names, for float, double and their complex
// types. They run on the calling thread, and compute in double precision. Those that return a number return
// LAPACK's `info`, which is 0 on success.
#pragma once

#include <complex>
#include <cstdint>

namespace kiln::lapack {

template <typename T>
using Real = decltype(std::real(T()));

// Column-major.
template <typename T>
struct Matrix {
  T* data = nullptr;
  int64_t rows = 0, columns = 0;
  int64_t stride = rows;  // From one column to the next.
};

enum class Side : char { kLeft = 'L', kRight = 'R' };
enum class Half : char { kLower = 'L', kUpper = 'U' };
enum class Form : char { kPlain = 'N', kTransposed = 'T', kAdjoint = 'C' };

// Cholesky. Reads and writes one half of `a`.
template <typename T>
int Potrf(Half half, Matrix<T> a);

// LU with partial pivoting. There are min(rows, columns) pivots, which count from 1.
template <typename T>
int Getrf(Matrix<T> a, int32_t* pivots);

// Replaces `b` by form(a)^-1 b, or on the right by b form(a)^-1.
template <typename T>
void Trsm(Side side, Half half, Form form, bool has_unit_diagonal, Matrix<const T> a, Matrix<T> b);

// Solves a tridiagonal system with partial pivoting, and spoils its diagonals. below[0] is in the second row.
template <typename T>
int Gtsv(T* below, T* diagonal, T* above, Matrix<T> b);

// QR. Leaves R above the diagonal, and min(rows, columns) reflectors below it and in `taus`.
template <typename T>
void Geqrf(Matrix<T> a, T* taus);

// Replaces `count` reflectors by the first columns of their product Q.
template <typename T>
void Orgqr(Matrix<T> a, int64_t count, const T* taus);

// Multiplies `c` by the Q of the reflectors in `a`, one to a column, or by its adjoint.
template <typename T>
void Ormqr(Side side, bool adjoint, Matrix<const T> a, const T* taus, Matrix<T> c);

// The ascending eigenvalues of the Hermitian matrix with this half. The eigenvectors replace it, if wanted.
template <typename T>
int Syevd(Half half, bool wants_vectors, Matrix<T> a, Real<T>* values);

// The eigenvalues of a square matrix, and its right eigenvectors unless `vectors` has no data.
template <typename T>
int Geev(Matrix<const T> a, std::complex<Real<T>>* values, Matrix<std::complex<Real<T>>> vectors);

// a = u diag(values) vt, with descending values. The shapes of `u` and `vt` choose between the full and the
// thin form. If they have no data, only the values are computed.
template <typename T>
int Gesdd(Matrix<const T> a, Real<T>* values, Matrix<T> u, Matrix<T> vt);

}  // namespace kiln::lapack
