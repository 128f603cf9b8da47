#include <cmath>
#include <optional>

#include "xla/codegen/math/coefficients.h"
#include "xla/codegen/math/functions.h"
#include "xla/codegen/math/instructions.h"

namespace kiln::math {
namespace {

// Propagates NaN, and orders -0 below +0.
Expr Extremum(Expr a, Expr b, bool is_maximum) {
  const auto bound = is_maximum ? AtLeast : AtMost;
  if (a.real_constant()) std::swap(a, b);
  if (const std::optional<double> limit = b.real_constant(); limit && !std::isnan(*limit)) {
    const bool wins_ties = *limit == 0 && std::signbit(*limit) != is_maximum;
    return wins_ties ? Select(is_maximum ? a <= b : a >= b, b, a) : bound(a, b);
  }
  if (a.features().fast_min_max) return bound(a, b);
  if (!a.features().x86) return NativeExtremum(a, b, is_maximum);
  if (a.features().avx512) return Select(~EitherIsNan(a, b), avx512::Range(a, b, is_maximum), kNan);
  // These differ only for zeros and NaNs, and the union of a NaN's bits with any others is a NaN.
  const Expr first = Bits(bound(a, b)), second = Bits(bound(b, a));
  return is_maximum ? Select(EitherIsNan(a, b), kNan, FloatFromBits(first & second))
                    : FloatFromBits(first | second);
}

// The quotients for which SmallRemainder is exact are below 2 to this power.
int QuotientBits(Expr x) {
  return x.features().fused_multiply_add ? x.mantissa_bits() : x.mantissa_bits() / 2;
}

// Of positive numbers.
Expr SmallRemainder(Expr x, Expr y) {
  // Scaling keeps the residual from being flushed to zero.
  const Expr is_tiny = y < 0x1p-60;
  const Expr scale = Select(is_tiny, y.Like(0x1p60), 1);
  const Expr dividend = x * scale, divisor = y * scale;
  // The rounded quotient may be one too large, but is never too small.
  const Expr residual = Residual(dividend, Truncate(dividend / divisor), divisor);
  const Expr remainder = Select(residual < 0, residual + divisor, residual);
  return Select(x < y, x, remainder * Select(is_tiny, y.Like(0x1p-60), 1));
}

}  // namespace

Expr Maximum(Expr a, Expr b) { return Extremum(a, b, /*is_maximum=*/true); }
Expr Minimum(Expr a, Expr b) { return Extremum(a, b, /*is_maximum=*/false); }

Expr Sign(Expr x) { return Select(Abs(x) > 0, CopySign(1, x), x); }

Expr RoundAwayFromZero(Expr x) {
  // Adding a whole half would carry the number just below one half up to one.
  return Truncate(x + CopySign(0.5 - std::ldexp(0.25, -x.mantissa_bits()), x));
}

Expr Rsqrt(Expr x) {
  if (!x.features().avx512) return 1 / Sqrt(x);
  Expr y = avx512::EstimateRsqrt(x);
  if (IsApproximate(x)) return y;
  for (int good_bits = 14; good_bits < x.mantissa_bits(); good_bits *= 2) {
    const Expr error = MultiplyAdd(x * y, -y, 1);
    // An f64 gets a second-order term, without which two steps would barely be enough.
    const bool is_first_of_two = x.is_double() && good_bits == 14;
    y = MultiplyAdd(is_first_of_two ? y * MultiplyAdd(error, 0.375, 0.5) : y * 0.5, error, y);
  }
  using enum avx512::Response;
  return avx512::FixUp(y, x, {.zero = kInfinityOfInputSign, .negative = kNan, .infinity = kZero});
}

Expr Cbrt(Expr x) {
  const Expr magnitude = Abs(x);
  const auto [mantissa, exponent] = Decompose(magnitude);
  const SmallInteger third = NearestInteger(exponent, 1.0 / 3, x.exponent_bias());
  const Expr m =
      mantissa *
      PowerOfTwo(NearestInteger(MultiplyAdd(third.value, -3, exponent), 1, x.exponent_bias()).bits);
  // Halley's step takes the 11 bits of the polynomial to over 33, and Newton's doubles those.
  Expr y = Polynomial(m, kCbrt);
  const Expr cube = y * y * y;
  y = MultiplyAdd(y, (m - cube) / MultiplyAdd(cube, 2, m), y);
  const Pair square = ExactProduct(y, y);
  y = y + MultiplyAdd(-square.low, y, Residual(m, square.high, y)) / (square.high * 3);
  return Select((magnitude > 0) & (magnitude < kInfinity), CopySign(y * PowerOfTwo(third.bits), x), x);
}

Expr Remainder(Expr x, Expr y) {
  const Expr divisor = Abs(y);
  const Expr limit = Select(divisor == 0, kInfinity, divisor * std::ldexp(1.0, QuotientBits(x)));
  const Expr dividend = Abs(x);
  const Exprs reduced = Rarely((dividend > limit) & (dividend < kInfinity), {dividend}, [&] {
    // Long division: each step takes away a multiple of the divisor that is scaled to near the dividend.
    const Expr mantissa = Decompose(divisor).mantissa;
    return Iterate({dividend}, [&](const Exprs& state) {
      const Expr scaled = Scale(mantissa, Decompose(state[0]).exponent - (QuotientBits(x) - 1));
      const Expr rest = SmallRemainder(state[0], AtLeast(divisor, scaled));
      return Iteration{{rest}, rest > limit};
    });
  });
  return CopySign(SmallRemainder(reduced[0], divisor), x);
}

}  // namespace kiln::math
