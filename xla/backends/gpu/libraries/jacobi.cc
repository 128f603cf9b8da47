// Jacobi's methods in Brent and Luk's parallel order. The columns are padded to an even number, and each of
// the first half is rotated against its like in the second. Then all but the first move on one seat, as in a
// round-robin tournament. After a sweep of n - 1 rounds every pair has met, and each is back in its place.
#include <cmath>

#include "xla/backends/gpu/libraries/algorithms.h"

namespace kiln::gpu::algorithms {
namespace {

constexpr int kMostSweeps = 60;  // Convergence is quadratic, and takes about ten.
// In units of rounding error on the largest element. No effort goes into anything smaller.
constexpr double kNegligible = 1.0 / 16;

Tensor FirstHalf(const Tensor& array) { return array.Slice(kColumns, 0, array.size(kColumns) / 2); }
Tensor SecondHalf(const Tensor& array) {
  return array.Slice(kColumns, array.size(kColumns) / 2, array.size(kColumns));
}

struct Rotation {
  // One for each pair of columns. A cosine near 1 would round up, and lengthen the vectors sweep by sweep.
  Tensor sine, versine;

  // Diagonalises each Hermitian matrix [p g; g* q] that is wanted.
  static Rotation For(const Tensor& p, const Tensor& q, const Tensor& g, const Tensor& is_wanted) {
    const Tensor zeta = (q - p) / (Abs(g) * 2), one = zeta.Like(1);
    const Tensor tangent = Where(zeta < 0, -one, one) / (Abs(zeta) + Hypot(zeta, one));
    const Tensor secant = Hypot(tangent, one), sine = tangent / secant;
    return {Where(is_wanted, g / Abs(g) * sine, 0), Where(is_wanted, sine * tangent / (secant + 1), 0)};
  }

  Tensor Apply(const Tensor& matrix) const {
    const Tensor x = FirstHalf(matrix), y = SecondHalf(matrix);
    return Concatenate({x - (y * Conjugate(sine) + x * versine), y + (x * sine - y * versine)}, kColumns);
  }
};

Tensor MoveOn(const Tensor& array, int64_t axis) {
  const int64_t half = array.size(axis) / 2;
  if (half == 1) return array;
  return Concatenate(
      {array.Slice(axis, 0, 1), array.Slice(axis, half, half + 1), array.Slice(axis, 1, half - 1),
       array.Slice(axis, half + 1, 2 * half), array.Slice(axis, half - 1, half)},
      axis);
}

struct Round {
  Tensor matrix;  // Rotated, with its columns not yet moved on.
  Rotation rotation;
  Tensor is_wanted;
};

struct Convergence {
  Tensor matrix, vectors, info;
};

// Sweeps until no rotation is wanted. The vectors are the product of all rotations.
Convergence Converge(const Tensor& a, absl::FunctionRef<Round(const Tensor&)> play) {
  const int64_t n = a.size(kColumns);
  const Tensor zeros = a.Filled(0, {a.size(kBatch), 1, 1}).As(ElementType::kS32), is_true = Equal(zeros, 0);
  // The state is the matrix, the vectors, the number of sweeps, whether the last one rotated, and whether to
  // go on.
  const Tensors state =
      WhileAny({a, Identity(a, n, n), zeros, is_true, is_true}, [&](const Tensors& before) -> Tensors {
        const Tensors after = ForEachTrip(
            n - 1, {before[0], before[1], before[3].Filled(0, {a.size(kBatch), 1, n / 2})},
            [&](const Tensor&, const Tensors& state) -> Tensors {
              const Round round = play(state[0]);
              return {MoveOn(round.matrix, kColumns), MoveOn(round.rotation.Apply(state[1]), kColumns),
                      state[2] | round.is_wanted};
            });
        const Tensor sweeps = before[2] + 1, has_rotated = Largest(after[2], kColumns);
        return {after[0], after[1], sweeps, has_rotated, has_rotated & (sweeps < kMostSweeps)};
      });
  return {state[0], state[1], state[3].As(ElementType::kS32)};
}

// What brings the largest magnitude to 1, so that no square overflows.
Tensor ScaleOf(const Tensor& a) {
  const Tensor largest = Largest(Largest(Abs(a), kRows), kColumns);
  return Where(Equal(largest, 0), 1, largest);
}

Tensor InfoOf(const Convergence& result, const Tensor& scale) {
  return Where(scale.Unary(Opcode::kIsFinite), result.info, 1);
}

// The permutation matrix that sorts a row of keys in ascending order, as a factor on the right.
Tensor SortingMatrix(const Tensor& keys) {
  const Tensor column = keys.Transposed(), positions = keys.Positions(kColumns);
  const Tensor precedes = (keys < column) | (Equal(keys, column) & (positions < column.Positions(kRows)));
  return Equal(Sum(precedes.As(ElementType::kS32), kColumns), positions);
}

Tensor Permute(const Tensor& matrix, const Tensor& permutation) {
  return MatrixProduct(matrix, permutation.As(matrix.type()));
}

}  // namespace

Tensors Syevd(const Tensor& a, bool lower) {
  const int64_t n = a.size(kColumns);
  const double epsilon = Epsilon(a.type());
  const Tensor whole = Hermitian(a, lower), scale = ScaleOf(whole);
  const Convergence result = Converge(
      (whole / scale).Padded(kRows, 0, n % 2).Padded(kColumns, 0, n % 2), [&](const Tensor& matrix) -> Round {
        const Tensor diagonal = Real(Diagonal(matrix)), p = FirstHalf(diagonal), q = SecondHalf(diagonal);
        const Tensor g = Diagonal(SecondHalf(matrix));
        const Tensor is_wanted = Abs(g) > Max(Sqrt(Abs(p * q)), kNegligible) * epsilon;
        const Rotation rotation = Rotation::For(p, q, g, is_wanted);
        // What the rotations annihilate is set to zero, since its rounding error might never vanish.
        const Tensor is_annihilated =
            Equal(Abs(matrix.Positions(kRows) - matrix.Positions(kColumns)), g.size(kColumns));
        const Tensor rotated = Where(is_annihilated, 0, rotation.Apply(Adjoint(rotation.Apply(matrix))));
        return {MoveOn(rotated, kRows), rotation, is_wanted};
      });
  const Tensor values = Real(Diagonal(result.matrix)).Slice(kColumns, 0, n), order = SortingMatrix(values);
  return {Permute(result.vectors.Slice(kRows, 0, n).Slice(kColumns, 0, n), order),
          Permute(values, order) * scale, InfoOf(result, scale)};
}

// Hestenes's method makes the columns of a v orthogonal. Their QR decomposition then gives u, even where
// columns vanish or u is to be square.
Tensors Gesvd(const Tensor& a, int64_t u_columns) {
  const int64_t m = a.size(kRows), n = a.size(kColumns);
  const double epsilon = Epsilon(a.type());
  const Tensor scale = ScaleOf(a);
  const Convergence result =
      Converge((a / scale).Padded(kColumns, 0, n % 2), [&](const Tensor& matrix) -> Round {
        const Tensor x = FirstHalf(matrix), y = SecondHalf(matrix), g = Sum(Conjugate(x) * y, kRows);
        const Tensor p = Sum(Real(Conjugate(x) * x), kRows), q = Sum(Real(Conjugate(y) * y), kRows);
        const double least = std::pow(kNegligible * epsilon, 2);
        const Tensor is_wanted =
            (Abs(g) > Sqrt(p) * Sqrt(q) * (std::sqrt(m) * epsilon)) & (p > least) & (q > least);
        const Rotation rotation = Rotation::For(p, q, g, is_wanted);
        return {rotation.Apply(matrix), rotation, is_wanted};
      });
  const Tensor orthogonal = result.matrix.Slice(kColumns, 0, n), norms = Norm(orthogonal, kRows);
  const Tensor order = SortingMatrix(-norms);
  const Tensors qr = Geqrf(Permute(orthogonal, order));
  const Tensor v = Permute(result.vectors.Slice(kRows, 0, n).Slice(kColumns, 0, n), order);
  return {Permute(norms, order) * scale, Orgqr(qr[0], qr[1], u_columns),
          Adjoint(Where(Real(Diagonal(qr[0])) < 0, -v, v)), InfoOf(result, scale)};
}

}  // namespace kiln::gpu::algorithms
