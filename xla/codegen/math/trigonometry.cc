// Sine, cosine and tangent are computed in f64 for both types. An f64 argument needs Pairs besides.
#include <cmath>
#include <numbers>

#include "xla/codegen/math/coefficients.h"
#include "xla/codegen/math/functions.h"

namespace kiln::math {
namespace {

// An angle as rest + quadrant pi / 2, with |rest| <= pi / 4. Only the low two bits of `quadrant` count.
struct Angle {
  Pair rest;
  Expr quadrant;
};

// Payne and Hanek's method: multiplies by 2 / pi digit by digit, and drops whole turns as they arise.
Angle ReduceHuge(Expr argument) {
  const int digit_count = argument.is_double() ? std::size(kTwoOverPi) - 1 : 10;
  const Expr x = ToFloat(argument, 64);
  constexpr double kBase = 0x1p26;
  // The product of either half of x with a digit is exact, and so is the sum of two such.
  const Expr upper = FloatFromBits(Bits(x) & -static_cast<int64_t>(kBase));
  const Expr zero = x.Like(0);
  const Exprs sums = Iterate({upper, x - upper, zero, zero, zero, Index(x, 0)}, [&](const Exprs& state) {
    const Expr upper = state[0], lower = state[1], quadrant = state[4], position = state[5];
    const Expr digit = Broadcast(LoadEntry(kTwoOverPi, 64, position), x);
    const Expr next_digit = Broadcast(LoadEntry(kTwoOverPi, 64, position + 1), x);
    // A product that overflows is a whole number of turns.
    const Expr term = MultiplyAdd(upper, next_digit, lower * (digit * kBase));
    const Expr fraction = Select(Abs(term) < 0x1p60, MultiplyAdd(RoundToEven(term * 0.25), -4, term), 0);
    const Pair sum = ExactSum(state[2], fraction);
    const Expr whole = RoundToEven(sum.high);
    const Pair rest = ExactOrderedSum(sum.high - whole, sum.low + state[3]);
    const Expr next = position + 1;
    return Iteration{{upper * (1 / kBase), lower * (1 / kBase), rest.high, rest.low, quadrant + whole, next},
                     next < digit_count};
  });
  constexpr double kHalfPi = std::numbers::pi / 2;
  const Pair half_pi = {x.Like(kHalfPi), x.Like((kHalfPiInTwo[0] - kHalfPi) + kHalfPiInTwo[1])};
  const Expr nan_if_infinite = x - x;
  return {Pair{sums[2] + nan_if_infinite, sums[3]} * half_pi, NearestInteger(sums[4], 1).bits};
}

// Cody and Waite's method, for |argument| <= 2^20: there the first parts of pi / 2 have exact multiples.
Angle ReduceModerate(Expr argument) {
  const Expr x = ToFloat(argument, 64);
  const SmallInteger k = NearestInteger(x, 2 / std::numbers::pi);
  const Expr first = MultiplyAdd(k.value, -kHalfPiInTwo[0], x);
  if (!argument.is_double()) return {{MultiplyAdd(k.value, -kHalfPiInTwo[1], first), 0}, k.bits};
  const Pair second = ExactOrderedSum(first, k.value * -kHalfPiInFour[1]);
  const Pair third = ExactOrderedSum(second.high, k.value * -kHalfPiInFour[2]);
  return {{third.high, MultiplyAdd(k.value, -kHalfPiInFour[3], second.low + third.low)}, k.bits};
}

Angle Reduce(Expr x) {
  const auto parts_of = [&](const Angle& angle) {
    Exprs parts = {angle.quadrant, angle.rest.high};
    if (x.is_double()) parts.push_back(angle.rest.low);
    return parts;
  };
  const Exprs usual = parts_of(ReduceModerate(x));
  const Exprs parts = Rarely(Abs(x) > 0x1p20, usual, [&] {
    return Outlined("reduce_huge_angle", x, [&](Expr huge) { return parts_of(ReduceHuge(huge)); });
  });
  return {{parts[1], x.is_double() ? parts[2] : Expr(0)}, parts[0]};
}

// The sine and cosine of a reduced f64 angle.
struct LongSineAndCosine {
  Pair sine;
  Pair cosine;
};
LongSineAndCosine LongSinCos(const Pair& r) {
  const Pair z = ExactProduct(r.high, r.high);
  const Pair leading = ExactOrderedSum(1, z.high * -0.5);
  const Expr small = MultiplyAdd(-r.high, r.low, MultiplyAdd(z.low, -0.5, leading.low));
  return {{r.high, MultiplyAdd(z.high * r.high, Polynomial(z.high, kSinF64), r.low * leading.high)},
          {leading.high, MultiplyAdd(z.high * z.high, Polynomial(z.high, kCosF64), small)}};
}

// The sine and cosine, in f64, of what is left of the argument `x`.
SineAndCosine SinCosOfRest(Expr x, const Pair& r) {
  if (x.is_double()) {
    const auto [sine, cosine] = LongSinCos(r);
    return {Select(x == 0, x, sine.Rounded()), cosine.Rounded()};
  }
  const Expr z = r.high * r.high;
  return {r.high * MultiplyAdd(z, Polynomial(z, kSinF32), 1),
          MultiplyAdd(z, MultiplyAdd(z, Polynomial(z, kCosF32), -0.5), 1)};
}

Expr IsOdd(Expr quadrant) { return (quadrant & 1) != 0; }

Expr SineInQuadrant(Expr x, const SineAndCosine& rest, Expr quadrant) {
  return ToFloat(FlipSign(Select(IsOdd(quadrant), rest.cosine, rest.sine), quadrant << 62), x.width());
}

// sin(x + quadrants pi / 2).
Expr ShiftedSin(Expr x, int quadrants) {
  const Angle angle = Reduce(x);
  return SineInQuadrant(x, SinCosOfRest(x, angle.rest), angle.quadrant + quadrants);
}

}  // namespace

Expr Sin(Expr x) { return ShiftedSin(x, 0); }
Expr Cos(Expr x) { return ShiftedSin(x, 1); }

SineAndCosine SinCos(Expr x) {
  const Angle angle = Reduce(x);
  const SineAndCosine rest = SinCosOfRest(x, angle.rest);
  return {SineInQuadrant(x, rest, angle.quadrant), SineInQuadrant(x, rest, angle.quadrant + 1)};
}

Expr Tan(Expr x) {
  const Angle angle = Reduce(x);
  const Expr is_odd = IsOdd(angle.quadrant);
  if (!x.is_double()) {
    const auto [sine, cosine] = SinCosOfRest(x, angle.rest);
    const Expr numerator = Select(is_odd, -cosine, sine);
    return ToFloat(numerator / Select(is_odd, sine, cosine), 32);
  }
  const LongSineAndCosine rest = LongSinCos(angle.rest);
  const Pair sine = ExactOrderedSum(rest.sine.high, rest.sine.low);
  const Pair cosine = ExactOrderedSum(rest.cosine.high, rest.cosine.low);
  const Pair numerator = Select(is_odd, cosine, sine);
  const Expr ratio = (numerator / Select(is_odd, sine, cosine)).Rounded();
  return Select(Abs(x) < 0x1p-30, x, FlipSign(ratio, angle.quadrant << 63));
}

Expr Atan2(Expr y, Expr x) {
  const Expr abs_x = Abs(x), abs_y = Abs(y);
  const Expr is_steep = abs_y > abs_x;
  Expr large = Select(is_steep, abs_y, abs_x);
  Expr small = Select(is_steep, abs_x, abs_y);
  // Keeps sums from overflowing, and the residual of the division from underflowing.
  const Expr scale = Select(large > 0x1p60, x.Like(0x1p-4), 0x1p60);
  const Expr is_infinite = large == kInfinity;
  small = Select(is_infinite, Select(small == kInfinity, x.Like(1), 0), small * scale);
  large = Select(is_infinite | (large == 0), 1, large * scale);

  // Above tan(pi / 8), atan(t) = pi / 4 + atan((t - 1) / (t + 1)).
  const Expr is_diagonal = small > large * (std::numbers::sqrt2 - 1);
  const Pair numerator = ExactOrderedSum(Select(is_diagonal, -large, 0), small);
  const Pair t = numerator / ExactOrderedSum(large, Select(is_diagonal, small, 0));
  const Expr z = t.high * t.high;
  const Expr polynomial = Polynomial(z, ByWidth(x, kAtanF32, kAtanF64));
  const Expr tail = MultiplyAdd(z, MultiplyAdd(t.high, polynomial, -t.low), t.low);

  // The result is eighths pi / 4 + direction atan(t).
  const Expr is_left = SignBit(x);
  const Expr direction = Select(is_steep ^ is_left, x.Like(-1), 1);
  const Expr axis = Select(is_steep, 2, Select(is_left, x.Like(4), 0));
  const Expr eighths = Select(is_diagonal, axis + direction, axis);
  const Numbers quarter_pi = ByWidth(x, kQuarterPiF32, kQuarterPiF64);
  const Pair leading = ExactOrderedSum(eighths * quarter_pi[0], direction * t.high);
  const Expr angle =
      leading.high + MultiplyAdd(direction, tail, MultiplyAdd(eighths, quarter_pi[1], leading.low));
  return Select(EitherIsNan(x, y), kNan, CopySign(angle, y));
}

}  // namespace kiln::math
