#include "xla/codegen/math/float_parts.h"

#include <cmath>
#include <optional>
#include <utility>

#include "xla/codegen/math/instructions.h"

namespace kiln::math {
namespace {

Expr Horner(Expr x, absl::Span<const Expr> coefficients) {
  Expr result = coefficients.back();
  for (int i = coefficients.size() - 2; i >= 0; --i) result = MultiplyAdd(result, x, coefficients[i]);
  return result;
}

// Into halves whose products are exact, or for the two low halves of f64 nearly so.
Pair SplitMantissa(Expr x) {
  const Expr high = FloatFromBits(Bits(x) & -(int64_t{1} << (x.mantissa_bits() / 2 + 1)));
  return {high, x - high};
}

}  // namespace

Expr FlipSign(Expr x, Expr bits) {
  return FloatFromBits(Bits(x) ^ (bits & (uint64_t{1} << (x.width() - 1))));
}

Expr Polynomial(Expr x, absl::Span<const Expr> coefficients) {
  if (coefficients.size() < 7) return Horner(x, coefficients);
  // Estrin's scheme has a logarithmic latency. The first term decides the rounding error, so it stays apart.
  absl::InlinedVector<Expr, 16> terms(coefficients.begin() + 1, coefficients.end());
  for (Expr power = x;; power = power * power) {
    absl::InlinedVector<Expr, 16> pairs;
    for (int i = 0; i < terms.size(); i += 2) {
      pairs.push_back(Horner(power, absl::MakeSpan(terms).subspan(i, 2)));
    }
    if (pairs.size() == 1) return MultiplyAdd(pairs[0], x, coefficients[0]);
    terms = std::move(pairs);
  }
}

Expr Polynomial(Expr x, Numbers coefficients) {
  return Polynomial(x, absl::InlinedVector<Expr, 16>(coefficients.begin(), coefficients.end()));
}

SmallInteger NearestInteger(Expr x, double factor, int bias) {
  // In this binade the last place is the units.
  const double shifter = std::ldexp(1.5, x.mantissa_bits()) + bias;
  const Expr shifted = factor == 1 ? x + shifter : MultiplyAdd(x, factor, shifter);
  return {shifted - shifter, Bits(shifted)};
}

Expr Scale(Expr x, Expr n) {
  if (x.features().avx512) return avx512::Scale(x, n);
  const SmallInteger half = NearestInteger(n, 0.5, x.exponent_bias());
  const SmallInteger rest = NearestInteger(n - half.value, 1, x.exponent_bias());
  return x * PowerOfTwo(half.bits) * PowerOfTwo(rest.bits);
}

Decomposition Decompose(Expr x) {
  const int shift = x.mantissa_bits();
  std::optional<Expr> is_subnormal;
  if (!x.features().flushes_denormals) {
    is_subnormal = x < std::ldexp(1.0, 1 - x.exponent_bias());
    x = Select(*is_subnormal, x * std::ldexp(1.0, shift), x);
  }
  const Expr offset = Bits(x) - Bits(x.Like(45.0 / 64));
  const Expr mantissa = FloatFromBits(Bits(x) - (offset & -(int64_t{1} << shift)));
  // Before AVX-512, x86 can neither shift nor convert vectors of signed 64-bit integers.
  const Expr whole = x.is_double() && !x.features().avx512
                         ? ToInteger(offset.AsUnsigned() >> 32, 32) >> (shift - 32)
                         : offset >> shift;
  const Expr exponent = ToFloat(whole, x.width());
  return {mantissa, is_subnormal ? Select(*is_subnormal, exponent - shift, exponent) : exponent};
}

Expr Residual(Expr c, Expr a, Expr b) {
  if (a.features().fused_multiply_add) return MultiplyAdd(-a, b, c);
  const Pair x = SplitMantissa(a);
  const Pair y = SplitMantissa(b);
  return c - x.high * y.high - x.high * y.low - x.low * y.high - x.low * y.low;
}

Pair ExactSum(Expr a, Expr b) {
  const Expr sum = a + b;
  const Expr from_b = sum - a;
  const Expr lost_from_a = a - (sum - from_b);
  return {sum, lost_from_a + (b - from_b)};
}

Pair ExactOrderedSum(Expr large, Expr small) {
  const Expr sum = large + small;
  return {sum, (large - sum) + small};
}

Pair ExactProduct(Expr a, Expr b) {
  const Expr product = a * b;
  return {product, -Residual(product, a, b)};
}

Pair operator+(const Pair& a, const Pair& b) {
  const Pair sum = ExactSum(a.high, b.high);
  return {sum.high, sum.low + (a.low + b.low)};
}

Pair operator*(const Pair& a, Expr b) {
  const Pair product = ExactProduct(a.high, b);
  return {product.high, MultiplyAdd(a.low, b, product.low)};
}

Pair operator*(const Pair& a, const Pair& b) {
  const Pair product = a * b.high;
  return {product.high, MultiplyAdd(a.high, b.low, product.low)};
}

Pair operator/(const Pair& a, const Pair& b) {
  const Expr quotient = a.high / b.high;
  const Expr rest = Residual(a.high, quotient, b.high) + a.low;
  return {quotient, MultiplyAdd(-quotient, b.low, rest) / b.high};
}

Pair Select(Expr condition, const Pair& if_true, const Pair& if_false) {
  return {Select(condition, if_true.high, if_false.high), Select(condition, if_true.low, if_false.low)};
}

}  // namespace kiln::math
