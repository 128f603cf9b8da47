#include <cmath>
#include <cstdlib>
#include <optional>

#include "xla/codegen/math/coefficients.h"
#include "xla/codegen/math/functions.h"
#include "xla/codegen/math/instructions.h"

namespace kiln::math {
namespace {

// The number (mantissa + rest) 2^exponent, where the rest is below the mantissa's last place.
struct Argument : Decomposition {
  std::optional<Expr> rest;
};

// Rewrites f + rest as f' + rest', and returns f' with what rest' adds to log(1 + f').
Pair AbsorbRest(Expr f, Expr rest) {
  const Pair sum = ExactOrderedSum(f, rest);
  return {sum.high, MultiplyAdd(-sum.high, sum.low, sum.low)};
}

Expr SingleLog(const Argument& x) {
  Pair f = {x.mantissa - 1, x.exponent * kLn2F32[1]};
  if (x.rest) {
    const Pair absorbed = AbsorbRest(f.high, *x.rest);
    f = {absorbed.high, f.low + absorbed.low};
  }
  const Expr tail = MultiplyAdd(f.high * f.high, Polynomial(f.high, kLogF32), f.low);
  return MultiplyAdd(x.exponent, kLn2F32[0], f.high + tail);
}

// To about 64 bits, which Pow needs because exp magnifies the error up to 745 times. The low part is below
// 2^-14.
Pair DoubleLog(const Argument& x) {
  const Expr piece = (Bits(x.mantissa).AsUnsigned() + (int64_t{1} << 47)) >> 48;
  const Expr reciprocal = LookUp(kLogReciprocals, piece);
  Expr r = -Residual(x.mantissa.Like(1), x.mantissa, reciprocal);
  Expr small = MultiplyAdd(x.exponent, kLn2F64[1], LookUp(kLogLows, piece));
  if (x.rest) {
    const Pair absorbed = AbsorbRest(r, *x.rest * reciprocal);
    r = absorbed.high;
    small = small + absorbed.low;
  }
  const Pair square = ExactProduct(r, r);
  const Pair linear = ExactOrderedSum(MultiplyAdd(x.exponent, kLn2F64[0], LookUp(kLogHighs, piece)), r);
  const Pair quadratic = ExactOrderedSum(linear.high, square.high * -0.5);
  small = MultiplyAdd(square.low, -0.5, small) + linear.low + quadratic.low;
  return {quadratic.high, MultiplyAdd(square.high * r, Polynomial(r, kLogF64), small)};
}

Expr LogOfArgument(const Argument& x) {
  return x.mantissa.is_double() ? DoubleLog(x).Rounded() : SingleLog(x);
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

// x^y for an x that is not negative, and a y that is finite if x is one.
Expr PowOfMagnitude(Expr x, Expr y) {
  if (IsApproximate(x)) return Exp(Select(y == 0, 0, Log(x)) * y);
  const std::optional<double> base = x.real_constant(), exponent = y.real_constant();
  if (!x.is_double()) {
    const Expr wide_y = ToFloat(y, 64);
    const Expr log = base ? wide_y.Like(std::log(*base)) : Log(ToFloat(x, 64));
    return ToFloat(Exp(Select(y == 0, 0, log) * wide_y), 32);
  }
  Pair log = DoubleLog({Decompose(x)});
  // If Exp can take the low part as it is, its own reduction need not wait for the logarithm's polynomial.
  if (!exponent || !(std::abs(*exponent) <= 64)) log = ExactOrderedSum(log.high, log.low);
  return Exp(Pair{Select(y == 0, 0, WithSpecialLogarithms(log.high, x)), log.low} * y);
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

Expr Log(Expr x) { return WithSpecialLogarithms(LogOfArgument({Decompose(x)}), x); }

Expr Log(const Pair& x, std::optional<Expr> doublings) {
  const auto [mantissa, exponent] = Decompose(x.high);
  const Expr total = doublings ? exponent + *doublings : exponent;
  return WithSpecialLogarithms(LogOfArgument({{mantissa, total}, Scale(x.low, -exponent)}), x.high);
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

  // 1^y is one for every y, and so is (-1)^inf.
  const bool is_finite = std::isfinite(y.real_constant().value_or(kNan));
  const Expr exponent = is_finite ? y : Select((x == 1) | ((x == -1) & ~IsNan(y)), 0, y);
  const Expr is_fraction = Truncate(y) != y;
  const Expr half = y * 0.5;
  const Expr sign = Select((Truncate(half) != half) & ~is_fraction, CopySign(1, x), 1);
  const Expr factor = Select(is_fraction & (x < 0) & (x > -kInfinity), kNan, sign);
  return PowOfMagnitude(Abs(x), exponent) * factor;
}

}  // namespace kiln::math
