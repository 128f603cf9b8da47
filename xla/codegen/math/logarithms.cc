#include <cmath>
#include <cstdlib>
#include <optional>

#include "xla/codegen/math/coefficients.h"
#include "xla/codegen/math/functions.h"
#include "xla/codegen/math/instructions.h"

namespace kiln::math {
namespace {

using namespace coefficients;

// exponent log(2) + log(1 + f) + tiny, where 1 + f is within a factor of sqrt(2) of one.
Expr LogOfParts(Expr exponent, Expr f, std::optional<Expr> tiny = std::nullopt) {
  const Numbers ln2 = ByWidth(f, kLn2F32, kLn2F64);
  Expr tail = tiny ? MultiplyAdd(exponent, ln2[1], *tiny) : exponent * ln2[1];
  const Expr square = f * f;
  if (f.is_double()) {
    // A series in f would be too long. Since 2 s = f - f^2 / 2 + s f^2 / 2, the error of s hardly counts.
    const Expr s = f / (f + 2);
    const Expr z = s * s;
    const Expr half_square = square * 0.5;
    tail = MultiplyAdd(s, MultiplyAdd(z, Polynomial(z, kLogF64), half_square), tail) - half_square;
  } else {
    tail = MultiplyAdd(square, Polynomial(f, kLogF32), tail);
  }
  return MultiplyAdd(exponent, ln2[0], f + tail);
}

// `result` where x is positive and finite, and log(x) elsewhere.
Expr WithSpecialLogarithms(Expr result, Expr x) {
  if (x.features().avx512) {
    using enum avx512::Response;
    return avx512::FixUp(result, x, {.zero = kMinusInfinity, .negative = kNan, .infinity = kInfinity});
  }
  result = Select(x < math::kInfinity, result, x);
  return Select(x == 0, -math::kInfinity, Select(x < 0, math::kNan, result));
}

// The logarithm of an f64 to about 64 bits, which Pow needs because exp magnifies its error up to 745 times.
Pair LongLog(Expr x) {
  const auto [mantissa, exponent] = Decompose(x);
  const Pair s = Pair{mantissa - 1, x.Like(0)} / ExactOrderedSum(1, mantissa);
  const Pair z = s * s;
  const Pair leading = ExactOrderedSum(2.0 / 3, z.Rounded() * Polynomial(z.Rounded(), kLongLogF64));
  constexpr double kRestOfTwoThirds = 0x1p-53 / 3;
  const Pair cubic = z * s * Pair{leading.high, leading.low + kRestOfTwoThirds};
  const Pair linear = ExactOrderedSum(exponent * kLn2F64[0], s.high + s.high);
  const Pair sum = ExactOrderedSum(linear.high, cubic.high);
  const Expr small = MultiplyAdd(exponent, kLn2F64[1], MultiplyAdd(s.low, 2, cubic.low));
  const Pair result = ExactOrderedSum(sum.high, small + linear.low + sum.low);
  return {WithSpecialLogarithms(result.high, x), result.low};
}

// x^y for an x that is not negative, except where y log(x) is zero times infinity.
Expr PowOfMagnitude(Expr x, Expr y) {
  if (x.is_double()) return Exp(LongLog(x) * y);
  const std::optional<double> base = x.real_constant();
  const Expr wide = ToFloat(x, 64);
  const Expr log = base ? wide.Like(std::log(*base)) : Log(wide);
  return ToFloat(Exp(log * ToFloat(y, 64)), 32);
}

Expr RepeatedProduct(Expr x, int count) {
  if (count == 1) return x;
  const Expr root = RepeatedProduct(x, count / 2);
  return count % 2 == 0 ? root * root : root * root * x;
}

std::optional<Expr> PowOfKnownExponent(Expr x, double y) {
  if (y == 0) return x.Like(1);
  if (y == -1) return 1 / x;
  if (y == 1 || y == 2 || y == 3) return RepeatedProduct(x, y);
  if (std::abs(y) == 0.5) {
    const Expr base = Select(x == -kInfinity, kInfinity, x + 0.0);  // Unlike sqrt, pow drops these two signs.
    return y > 0 ? Sqrt(base) : Rsqrt(base);
  }
  if (x.is_double() || std::abs(y) > 256 || y != std::trunc(y)) return std::nullopt;
  const Expr product = RepeatedProduct(ToFloat(x, 64), std::abs(y));
  return ToFloat(y > 0 ? product : 1 / product, 32);
}

}  // namespace

Expr Log(Expr x) {
  const auto [mantissa, exponent] = Decompose(x);
  return WithSpecialLogarithms(LogOfParts(exponent, mantissa - 1), x);
}

Expr Log(const Pair& x, std::optional<Expr> doublings) {
  const auto [mantissa, exponent] = Decompose(x.high);
  const Pair f = ExactOrderedSum(mantissa - 1, Scale(x.low, -exponent));
  const Expr total = doublings ? exponent + *doublings : exponent;
  return WithSpecialLogarithms(LogOfParts(total, f.high, MultiplyAdd(-f.high, f.low, f.low)), x.high);
}

Expr Log1p(Expr x) {
  // For a large x this loses the one, which is then too small to matter.
  return Select(x == 0, x, Log(ExactOrderedSum(1, x)));
}

Expr Pow(Expr x, Expr y) {
  if (const std::optional<double> exponent = y.real_constant()) {
    if (const std::optional<Expr> result = PowOfKnownExponent(x, *exponent)) return *result;
  }
  if (x.is_double() && x.lanes() == 1 && x.features().x86) return ScalarPow(x, y);
  const Expr magnitude = Abs(x);
  const Expr power = Select((magnitude == 1) & ~IsNan(y), 1, PowOfMagnitude(magnitude, y));
  const Expr is_fraction = Truncate(y) != y;
  const Expr half = y * 0.5;
  const Expr is_odd = (Truncate(half) != half) & ~is_fraction;
  const Expr signed_power = Select(is_odd, CopySign(power, x), power);
  const Expr result = Select(is_fraction & (x < 0) & (x > -kInfinity), kNan, signed_power);
  return Select((x == 1) | (y == 0), 1, result);
}

}  // namespace kiln::math
