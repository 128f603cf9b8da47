// A reflector is H = I - tau v v^H, where the column v is 0 above its row k, and 1 there.
#include <algorithm>

#include "xla/backends/gpu/libraries/algorithms.h"

namespace kiln::gpu::algorithms {
namespace {

struct Reflector {
  Array v, tau;
  Array packed;  // The column that it reduces, as LAPACK stores it: H^H x down to row k, and then v.
};

// H^H x is real in row k, and zero below it.
Reflector ReflectorFor(const Array& x, const Array& k) {
  const Array rows = x.Positions(kRows), alpha = x.At(kRows, k), tail = Where(rows > k, x, 0);
  const Array tail_norm = Norm(tail, kRows), norm = Hypot(Abs(alpha), tail_norm);
  const Array is_done = Equal(tail_norm, 0) & Equal(Imag(alpha), 0);
  const Array beta = Where(is_done, Real(alpha), Where(Real(alpha) < 0, norm, -norm));
  const Array v = Where(Equal(rows, k), 1, Where((rows < k) | is_done, 0, tail / (alpha - beta)));
  return {v, Where(is_done, 0, (beta - alpha) / beta), Where(rows < k, x, Where(Equal(rows, k), beta, v))};
}

Array Reflect(const Array& v, const Array& tau, const Array& c) {
  return c - v * (tau * Sum(Conjugate(v) * c, kRows));
}

}  // namespace

Arrays Geqrf(const Array& a) {
  const int64_t count = std::min(a.size(kRows), a.size(kColumns));
  return ForEachStep(count, /*reverse=*/false, {a, a.Filled(0, {a.size(kBatch), 1, count})},
                     [](const Array& k, const Arrays& state) -> Arrays {
                       const Array &matrix = state[0], columns = matrix.Positions(kColumns);
                       const Reflector h = ReflectorFor(matrix.At(kColumns, k), k);
                       const Array rest = Where(columns > k, Reflect(h.v, Conjugate(h.tau), matrix), matrix);
                       return {Where(Equal(columns, k), h.packed, rest),
                               state[1].Updated(kColumns, k, h.tau)};
                     });
}

Array Orgqr(const Array& reflectors, const Array& taus, int64_t columns) {
  return Ormqr(reflectors, taus, Identity(reflectors, reflectors.size(kRows), columns), /*left=*/true,
               /*adjoint=*/false);
}

Array Ormqr(const Array& reflectors, const Array& taus, const Array& c, bool left, bool adjoint) {
  if (!left) return Adjoint(Ormqr(reflectors, taus, Adjoint(c), /*left=*/true, !adjoint));
  return ForEachStep(taus.size(kColumns), /*reverse=*/!adjoint,
                     {c, reflectors, adjoint ? Conjugate(taus) : taus},
                     [](const Array& k, const Arrays& state) -> Arrays {
                       const Array column = state[1].At(kColumns, k), rows = column.Positions(kRows);
                       const Array v = Where(Equal(rows, k), 1, Where(rows > k, column, 0));
                       return {Reflect(v, state[2].At(kColumns, k), state[0]), state[1], state[2]};
                     })[0];
}

Arrays Sytrd(const Array& a, bool lower) {
  if (!lower) {  // The same steps, from the other corner.
    Arrays results = Sytrd(a.Reversed({kRows, kColumns}), /*lower=*/true);
    for (Array& result : results) result = result.Reversed({kRows, kColumns});
    return results;
  }
  const int64_t n = a.size(kRows);
  const Arrays state = ForEachStep(
      n - 1, /*reverse=*/false, {Hermitian(a, /*lower=*/true), a, a.Filled(0, {a.size(kBatch), 1, n - 1})},
      [](const Array& k, const Arrays& state) -> Arrays {
        const Reflector h = ReflectorFor(state[0].At(kColumns, k), k + 1);
        const Array half = Reflect(h.v, Conjugate(h.tau), state[0]);
        return {half - Sum(half * h.v.Transposed(), kColumns) * h.tau * Adjoint(h.v),
                state[1].Updated(kColumns, k, h.packed), state[2].Updated(kColumns, k, h.tau)};
      });
  const Array rows = a.Positions(kRows), columns = a.Positions(kColumns), diagonal = Real(Diagonal(state[0]));
  return {Where(Equal(rows, columns), diagonal, Where(rows > columns, state[1], a)), diagonal,
          Real(Diagonal(state[1].Slice(kRows, 1, n))), state[2]};
}

}  // namespace kiln::gpu::algorithms
