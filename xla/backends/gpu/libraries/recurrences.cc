#include <algorithm>
#include <limits>

#include "xla/backends/gpu/libraries/algorithms.h"
#include "xla/base/arithmetic.h"

namespace kiln::gpu::algorithms {
namespace {

constexpr int64_t kSwapsPerStep = 16;

// A row of a tridiagonal system is three coefficients from the pivot's column on, and then its right-hand
// sides.
Tensor Coefficient(const Tensor& row, int64_t number) { return row.Slice(kColumns, number, number + 1); }
Tensor RightHandSides(const Tensor& row) { return row.Slice(kColumns, 3, row.size(kColumns)); }
Tensor FromNextColumn(const Tensor& row) {
  return Concatenate({row.Slice(kColumns, 1, 3).Padded(kColumns, 0, 1), RightHandSides(row)}, kColumns);
}

}  // namespace

Tensors Gtsv(const Tensor& below, const Tensor& diagonal, const Tensor& above, const Tensor& b,
             bool perturbs) {
  const int64_t n = b.size(kRows);
  const Tensor rows =
      Concatenate({below, diagonal, Where(b.Positions(kRows) < n - 1, above, 0), b}, kColumns);
  // Step k takes row k + 1 from the first array, and leaves the k-th row of the triangular system there.
  const Tensor upper =
      ForEachTrip(n, {rows.Padded(kRows, -1, 1), FromNextColumn(rows.Slice(kRows, 0, 1))},
                  [](const Tensor& k, const Tensors& state) -> Tensors {
                    const Tensor next = state[0].At(kRows, k), &pending = state[1];
                    const Tensor swaps = Abs(Coefficient(next, 0)) > Abs(Coefficient(pending, 0));
                    const Tensor pivot = Where(swaps, next, pending), other = Where(swaps, pending, next);
                    const Tensor factor = Where(Equal(Coefficient(pivot, 0), 0), 0,
                                                Coefficient(other, 0) / Coefficient(pivot, 0));
                    return {state[0].Updated(kRows, k, pivot), FromNextColumn(other - pivot * factor)};
                  })[0];

  const double smallest = ComponentType(b.type()) == ElementType::kF64 ? std::numeric_limits<double>::min()
                                                                       : std::numeric_limits<float>::min();
  const Tensor nudge =
      Max(Largest(Largest(Abs(upper.Slice(kColumns, 0, 3)), kRows), kColumns) * Epsilon(b.type()), smallest);
  const Tensor none = b.Filled(0, {b.size(kBatch), 1, b.size(kColumns)});
  const Tensor solution =
      ForEachTrip(n, {b.Filled(0, b.sizes()), none, none, upper, nudge},
                  [&](const Tensor& trip, const Tensors& state) -> Tensors {
                    const Tensor k = trip.Like(n - 1) - trip, row = state[3].At(kRows, k);
                    const Tensor sums =
                        RightHandSides(row) - state[1] * Coefficient(row, 1) - state[2] * Coefficient(row, 2);
                    Tensor pivot = Coefficient(row, 0);
                    if (perturbs) {
                      const Tensor overflows = Abs(pivot) < Max(Largest(Abs(sums), kColumns), 1) * smallest;
                      pivot = Where(overflows, pivot + Where(Real(pivot) < 0, -state[4], state[4]), pivot);
                    }
                    const Tensor x = sums / pivot;
                    return {state[0].Updated(kRows, k, x), x, state[1], state[3], state[4]};
                  })[0];

  const Tensor countdown = Where(Equal(Coefficient(upper, 0), 0), -b.Positions(kRows) + n, 0);
  const Tensor first_zero = Largest(countdown, kRows);
  return {solution, Where(first_zero > 0, -first_zero + (n + 1), 0)};
}

// Givens rotations fold w into each row in turn.
Tensor UpdateCholesky(const Tensor& r, const Tensor& w) {
  return ForEachStep(
      r.size(kRows), /*reverse=*/false, {r, w}, [](const Tensor& k, const Tensors& state) -> Tensors {
        const Tensor row = state[0].At(kRows, k), &rest = state[1];
        const Tensor x = row.At(kColumns, k), y = rest.At(kColumns, k), length = Hypot(x, y);
        const Tensor cosine = Where(Equal(y, 0), 1, x / length), sine = Where(Equal(y, 0), 0, y / length);
        const Tensor is_before = row.Positions(kColumns) < k;
        return {state[0].Updated(kRows, k, Where(is_before, row, row * cosine + rest * sine)),
                rest * cosine - row * sine};
      })[0];
}

// Each position follows itself back through the swaps, and so needs no other.
Tensor PermutationOfPivots(const Tensor& pivots, int64_t size) {
  const int64_t count = std::min(size, pivots.size(kColumns));
  const Tensor identity = pivots.Filled(0, {pivots.size(kBatch), 1, size}).Positions(kColumns);
  const Tensor start = identity.Stretched({pivots.size(kBatch), 1, size});
  if (count == 0) return start;
  const int64_t steps = CeilDivide(count, kSwapsPerStep), swaps = CeilDivide(count, steps);
  // The padding, like any pivot that is out of range, swaps a row with itself.
  const Tensor padded = (pivots.Slice(kColumns, 0, count) + 1).Padded(kColumns, 0, steps * swaps - count) - 1;
  const Tensor partners = Where((padded < 0) | (padded > size - 1), padded.Positions(kColumns), padded);
  return ForEachTrip(steps, {start, partners}, [&](const Tensor& trip, const Tensors& state) -> Tensors {
    Tensor position = state[0];
    for (int64_t i = 0; i < swaps; ++i) {
      const Tensor k = trip * -swaps + (steps * swaps - 1 - i), partner = state[1].At(kColumns, k);
      position = Where(Equal(position, k), partner, Where(Equal(position, partner), k, position));
    }
    return {position, state[1]};
  })[0];
}

}  // namespace kiln::gpu::algorithms
