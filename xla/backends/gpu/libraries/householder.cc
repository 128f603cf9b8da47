// A reflector is H = I - tau v v^H, where the column v is 0 above its row k, and 1 there.
#include <algorithm>

#include "xla/backends/gpu/libraries/algorithms.h"

namespace kiln::gpu::algorithms {
namespace {

struct Reflector {
  Tensor v, tau;
  Tensor packed;  // The column that it reduces, as LAPACK stores it: H^H x down to row k, and then v.
};

// H^H x is real in row k, and zero below it.
Reflector ReflectorFor(const Tensor& x, const Tensor& k) {
  const Tensor rows = x.Positions(kRows), alpha = x.At(kRows, k), tail = Where(rows > k, x, 0);
  const Tensor tail_norm = Norm(tail, kRows), norm = Hypot(Abs(alpha), tail_norm);
  const Tensor is_done = Equal(tail_norm, 0) & Equal(Imag(alpha), 0);
  const Tensor beta = Where(is_done, Real(alpha), Where(Real(alpha) < 0, norm, -norm));
  const Tensor v = Where(Equal(rows, k), 1, Where((rows < k) | is_done, 0, tail / (alpha - beta)));
  return {v, Where(is_done, 0, (beta - alpha) / beta), Where(rows < k, x, Where(Equal(rows, k), beta, v))};
}

Tensor Reflect(const Tensor& v, const Tensor& tau, const Tensor& c) {
  return c - v * (tau * Sum(Conjugate(v) * c, kRows));
}

}  // namespace

Tensors Geqrf(const Tensor& a) {
  const int64_t count = std::min(a.size(kRows), a.size(kColumns));
  return ForEachStep(count, /*reverse=*/false, {a, a.Filled(0, {a.size(kBatch), 1, count})},
                     [](const Tensor& k, const Tensors& state) -> Tensors {
                       const Tensor &matrix = state[0], columns = matrix.Positions(kColumns);
                       const Reflector h = ReflectorFor(matrix.At(kColumns, k), k);
                       const Tensor rest = Where(columns > k, Reflect(h.v, Conjugate(h.tau), matrix), matrix);
                       return {Where(Equal(columns, k), h.packed, rest),
                               state[1].Updated(kColumns, k, h.tau)};
                     });
}

Tensor Orgqr(const Tensor& reflectors, const Tensor& taus, int64_t columns) {
  return Ormqr(reflectors, taus, Identity(reflectors, reflectors.size(kRows), columns), /*left=*/true,
               /*adjoint=*/false);
}

Tensor Ormqr(const Tensor& reflectors, const Tensor& taus, const Tensor& c, bool left, bool adjoint) {
  if (!left) return Adjoint(Ormqr(reflectors, taus, Adjoint(c), /*left=*/true, !adjoint));
  return ForEachStep(taus.size(kColumns), /*reverse=*/!adjoint,
                     {c, reflectors, adjoint ? Conjugate(taus) : taus},
                     [](const Tensor& k, const Tensors& state) -> Tensors {
                       const Tensor column = state[1].At(kColumns, k), rows = column.Positions(kRows);
                       const Tensor v = Where(Equal(rows, k), 1, Where(rows > k, column, 0));
                       return {Reflect(v, state[2].At(kColumns, k), state[0]), state[1], state[2]};
                     })[0];
}

Tensors Sytrd(const Tensor& a, bool lower) {
  if (!lower) {  // The same steps, from the other corner.
    Tensors results = Sytrd(a.Reversed({kRows, kColumns}), /*lower=*/true);
    for (Tensor& result : results) result = result.Reversed({kRows, kColumns});
    return results;
  }
  const int64_t n = a.size(kRows);
  const Tensors state = ForEachStep(
      n - 1, /*reverse=*/false, {Hermitian(a, /*lower=*/true), a, a.Filled(0, {a.size(kBatch), 1, n - 1})},
      [](const Tensor& k, const Tensors& state) -> Tensors {
        const Reflector h = ReflectorFor(state[0].At(kColumns, k), k + 1);
        const Tensor half = Reflect(h.v, Conjugate(h.tau), state[0]);
        return {half - Sum(half * h.v.Transposed(), kColumns) * h.tau * Adjoint(h.v),
                state[1].Updated(kColumns, k, h.packed), state[2].Updated(kColumns, k, h.tau)};
      });
  const Tensor rows = a.Positions(kRows), columns = a.Positions(kColumns),
               diagonal = Real(Diagonal(state[0]));
  return {Where(Equal(rows, columns), diagonal, Where(rows > columns, state[1], a)), diagonal,
          Real(Diagonal(state[1].Slice(kRows, 1, n))), state[2]};
}

}  // namespace kiln::gpu::algorithms
