// Stockham's form of the Cooley-Tukey algorithm, whose small transforms are products with DFT matrices, and
// Bluestein's for large prime factors. Tensors here are [outer, n, inner], and are transformed along n.
#include <bit>
#include <numbers>

#include "xla/backends/gpu/libraries/fourier.h"

namespace kiln::gpu {
namespace {

constexpr int64_t kLargestRadix = 16;
constexpr int64_t kLargestDirectPrime =
    128;  // Up to here a DFT matrix costs less than Bluestein's three FFTs.

Tensor Count(const Tensor& like, int64_t axis, Dimensions sizes) {
  return like.With(like.builder().Iota({ElementType::kS64, std::move(sizes)}, axis));
}

// exp(2 pi i * steps / n), or its conjugate. The angles are reduced exactly and then worked out in f64.
Tensor Roots(const Tensor& steps, int64_t n, bool inverse, ElementType type) {
  const Tensor angles = Apply(Opcode::kRemainder, steps, steps.Like(n)).As(ElementType::kF64) *
                        ((inverse ? 2 : -2) * std::numbers::pi / n);
  const ElementType real = ComponentType(type);
  return Complex(angles.Unary(Opcode::kCos).As(real), angles.Unary(Opcode::kSin).As(real));
}

// The largest small factor, or else the smallest that a DFT matrix suits, or else 0.
int64_t RadixOf(int64_t n) {
  for (int64_t radix = kLargestRadix; radix > 1; --radix) {
    if (n % radix == 0) return radix;
  }
  for (int64_t radix = kLargestRadix + 1; radix <= kLargestDirectPrime; ++radix) {
    if (n % radix == 0) return radix;
  }
  return 0;
}

Tensor Transform(const Tensor& x, bool inverse);

// Since 2 j k = j^2 + k^2 - (k - j)^2, the transform is a convolution with a chirp, which may be padded.
Tensor Bluestein(const Tensor& x, bool inverse) {
  const int64_t n = x.size(1), padded = std::bit_ceil<uint64_t>(2 * n - 1);
  const Tensor steps = Count(x, 1, {1, n, 1});
  const Tensor chirp = Roots(steps * steps, 2 * n, inverse, x.type()), half = Conjugate(chirp);
  const Tensor filter =
      Concatenate({half.Padded(1, 0, padded - 2 * n + 1), half.Slice(1, 1, n).Reversed({1})}, 1);
  const Tensor response = Transform(filter, /*inverse=*/false) * Real(x.Like(1.0 / padded));
  const Tensor spectrum = Transform((x * chirp).Padded(1, 0, padded - n), /*inverse=*/false);
  return Transform(spectrum * response, /*inverse=*/true).Slice(1, 0, n) * chirp;
}

// With j = j1 * rest + j2 and k = k2 * radix + k1, sums over j1 and moves k1 into `inner`. What remains is a
// transform over j2, after which the points are in their natural order.
Tensor Transform(const Tensor& x, bool inverse) {
  const int64_t outer = x.size(0), n = x.size(1), inner = x.size(2);
  if (n == 1) return x;
  const int64_t radix = RadixOf(n);
  if (radix == 0) return Bluestein(x, inverse);
  const int64_t rest = n / radix;
  const Tensor matrix = Roots(Count(x, 0, {radix, 1}) * Count(x, 1, {1, radix}), radix, inverse, x.type());
  const Value sums =
      x.builder().Dot(x.Reshaped({outer, radix, rest, inner}).value(), matrix.value(),
                      {.lhs_contracting = {1}, .rhs_contracting = {0}, .highest_precision = true}, x.type());
  Tensor y = x.With(sums).Permuted({0, 1, 3, 2});
  if (rest > 1) {
    y = y * Roots(Count(x, 1, {1, rest, 1, 1}) * Count(x, 2, {1, 1, radix, 1}), n, inverse, x.type());
  }
  return Transform(y.Reshaped({outer, rest, radix * inner}), inverse).Reshaped(x.sizes());
}

}  // namespace

Tensor ExpandFft(const Tensor& signal, int64_t axis, bool inverse) {
  const DimensionSpan sizes = signal.sizes();
  const Tensor lines =
      signal.Reshaped({Product(sizes.first(axis)), sizes[axis], Product(sizes.subspan(axis + 1))});
  return Transform(lines, inverse).Reshaped(signal.sizes());
}

}  // namespace kiln::gpu
