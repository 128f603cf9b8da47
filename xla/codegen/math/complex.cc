#include "xla/codegen/math/complex.h"

#include <cmath>

#include "xla/codegen/math/functions.h"

namespace kiln::math {
namespace {

Complex Real(Expr x) { return {x, x.Like(0)}; }
Complex TimesI(const Complex& z) { return {-z.imaginary, z.real}; }
Complex OverI(const Complex& z) { return {z.imaginary, -z.real}; }
Complex operator*(const Complex& z, Expr factor) { return {z.real * factor, z.imaginary * factor}; }
Complex operator/(const Complex& z, Expr divisor) { return {z.real / divisor, z.imaginary / divisor}; }

Expr IsZero(const Complex& z) { return (z.real == 0) & (z.imaginary == 0); }
Expr IsInfinite(const Complex& z) { return math::IsInfinite(z.real) | math::IsInfinite(z.imaginary); }
Expr IsFinite(const Complex& z) { return math::IsFinite(z.real) & math::IsFinite(z.imaginary); }
Expr LargerPart(const Complex& z) { return AtLeast(Abs(z.real), Abs(z.imaginary)); }
Expr SquaredAbs(const Complex& z) { return MultiplyAdd(z.real, z.real, z.imaginary * z.imaginary); }

// Infinite parts become one and the others zero, with their signs.
Complex Direction(const Complex& z) {
  const auto part = [](Expr x) { return CopySign(Select(math::IsInfinite(x), x.Like(1), 0), x); };
  return {part(z.real), part(z.imaginary)};
}

// a b, except that a zero in `a` wins over an infinity or NaN in `b`.
Expr TimesOrZero(Expr a, Expr b) { return Select(a == 0, FlipSign(a, Bits(b)), a * b); }

// An even power of two by which to multiply a number so that the squares of its parts are far from the
// limits.
class Scaling {
 public:
  explicit Scaling(const Complex& z) : Scaling(LargerPart(z)) {}

  Expr Factor(double power = 1) const { return Pick(std::exp2(-step_ * power), 1, std::exp2(step_ * power)); }
  Expr Halvings() const { return Pick(step_, 0, -step_); }

 private:
  explicit Scaling(Expr size)
      : size_(size),
        step_(ByWidth(size, 90, 700)),
        is_large_(size > ByWidth(size, 0x1p60, 0x1p500)),
        is_small_(size < ByWidth(size, 0x1p-36, 0x1p-400)) {}

  Expr Pick(double large, double usual, double small) const {
    return Select(is_large_, large, Select(is_small_, size_.Like(small), usual));
  }

  Expr size_;
  double step_;
  Expr is_large_, is_small_;
};

// log|x + i y|, with x in twice the precision.
Expr LogAbs(const Pair& x, Expr y) {
  const Complex z = {x.high, y};
  const Scaling scaling(z);
  const Expr factor = scaling.Factor();
  const Pair scaled_x = {x.high * factor, x.low * factor};
  const Expr scaled_y = y * factor;
  const Expr log = Log(scaled_x * scaled_x + ExactProduct(scaled_y, scaled_y), scaling.Halvings() * 2);
  return Select(IsInfinite(z), kInfinity, log * 0.5);
}

// Above this, exp(x) is near overflow, and is taken as the square of exp(x / 2).
Expr IsLargeExponent(Expr x) { return x > ByWidth(x, 80, 700); }

// exp(x) (cos y + i sin y).
Complex ExpTimesUnit(Expr x, const Complex& unit) {
  const Expr is_large = IsLargeExponent(x);
  const Expr first = Exp(Select(is_large, x * 0.5, x));
  const Expr second = Select(is_large, first, 1);
  const Complex product = unit * first * second;
  // Where y is not finite, only an infinite x settles anything.
  const Expr vanishes = (x == -kInfinity) & IsNan(unit.real);
  return {Select(vanishes, 0, Select((x == kInfinity) & IsNan(unit.real), x, product.real)),
          Select(vanishes, 0, Select(unit.imaginary == 0, unit.imaginary, product.imaginary))};
}

Complex Unit(Expr angle) {
  const auto [sine, cosine] = SinCos(angle);
  return {cosine, sine};
}

// a cosh(x) + i b sinh(x).
Complex Hyperbolic(Expr x, Expr a, Expr b) {
  const Expr magnitude = Abs(x);
  const Expr is_large = IsLargeExponent(magnitude);
  const Expr expm1 = Expm1(Select(is_large, magnitude * 0.5, magnitude));
  const Expr exp = expm1 + 1;
  const Expr reciprocal = 1 / exp;
  const Expr cosh = (exp + reciprocal) * 0.5;
  const Expr sinh = CopySign(Select(is_large, exp, MultiplyAdd(expm1, reciprocal, expm1)) * 0.5, x);
  const Expr rest = Select(is_large, exp, 1);
  return {TimesOrZero(TimesOrZero(a, cosh), rest),
          Select(x == 0, TimesOrZero(x, b), TimesOrZero(TimesOrZero(b, sinh), rest))};
}

// What Annex G makes of a quotient that came out as NaN in both parts.
Complex SpecialQuotient(const Complex& a, const Complex& b) {
  const Expr is_infinite = IsInfinite(a) & IsFinite(b);
  const Expr is_zero = IsFinite(a) & IsInfinite(b);
  const Complex numerator = Select(is_infinite, Direction(a), a * 0.5);
  const Complex denominator = Select(is_zero, Direction(b), b);
  const Expr size = Select(is_infinite, kInfinity, Select(is_zero, b.real.Like(0), kNan));
  const Complex quotient = numerator * Complex{denominator.real, -denominator.imaginary} * size;
  return Select(IsZero(b), a * CopySign(kInfinity, b.real), quotient);
}

}  // namespace

Complex operator-(const Complex& z) { return {-z.real, -z.imaginary}; }
Complex operator+(const Complex& a, const Complex& b) { return {a.real + b.real, a.imaginary + b.imaginary}; }
Complex operator-(const Complex& a, const Complex& b) { return {a.real - b.real, a.imaginary - b.imaginary}; }

Complex operator*(const Complex& a, const Complex& b) {
  // Fusing would leave a rounding error in the imaginary part of z conj(z), and make a b differ from b a.
  const Expr cross = a.real * b.imaginary;
  return {MultiplyAdd(a.real, b.real, -(a.imaginary * b.imaginary)), cross + a.imaginary * b.real};
}

// Smith's method, which divides through by the larger part of b.
Complex operator/(const Complex& a, const Complex& b) {
  // Near the limits, the sums below would overflow or their products be flushed.
  const auto factor = [](const Complex& z, double power) {
    const Expr size = LargerPart(z);
    return Select(size > ByWidth(size, 0x1p126, 0x1p1022), std::exp2(-power),
                  Select(size < 0x1p-64, size.Like(std::exp2(60 * power)), 1));
  };
  const Expr is_wide = Abs(b.real) >= Abs(b.imaginary);
  const Expr b_factor = factor(b, 1);
  const Complex numerator = Select(is_wide, a, OverI(a)) * factor(a, 1);
  const Complex denominator = Select(is_wide, b, OverI(b)) * b_factor;
  const Expr ratio = denominator.imaginary / denominator.real;
  const Complex rotated = {MultiplyAdd(numerator.imaginary, ratio, numerator.real),
                           MultiplyAdd(-numerator.real, ratio, numerator.imaginary)};
  const Complex scaled = rotated / MultiplyAdd(denominator.imaginary, ratio, denominator.real);
  const Complex quotient = scaled * (factor(a, -1) * b_factor);
  const Exprs parts =
      Rarely(IsNan(quotient.real) & IsNan(quotient.imaginary), {quotient.real, quotient.imaginary}, [&] {
        const Complex special = SpecialQuotient(a, b);
        return Exprs{special.real, special.imaginary};
      });
  return {parts[0], parts[1]};
}

Complex Select(Expr condition, const Complex& if_true, const Complex& if_false) {
  return {Select(condition, if_true.real, if_false.real),
          Select(condition, if_true.imaginary, if_false.imaginary)};
}

Complex ToFloat(const Complex& z, int width) { return {ToFloat(z.real, width), ToFloat(z.imaginary, width)}; }

Expr Abs(const Complex& z) {
  const Scaling scaling(z);
  const Expr scaled = Sqrt(SquaredAbs(z * scaling.Factor()));
  return Select(IsInfinite(z), kInfinity, scaled * scaling.Factor(-1));
}

Complex Sign(const Complex& z) {
  const Complex scaled = z * Scaling(z).Factor();
  return Select(IsZero(z), z, scaled / Sqrt(SquaredAbs(scaled)));
}

Complex Sqrt(const Complex& z) {
  const auto [x, y] = z;
  const Scaling scaling(z);
  const Complex scaled = z * scaling.Factor();
  const Expr root = Sqrt((Sqrt(SquaredAbs(scaled)) + Abs(scaled.real)) * 0.5) * scaling.Factor(-0.5);
  const Expr larger = Select(IsInfinite(z), kInfinity, root);
  const Expr abs_y = Abs(y);
  const Expr smaller = Select((abs_y == kInfinity) | (larger == 0), abs_y, abs_y / (larger + larger));
  const Expr is_left = x < 0;
  return {Select(is_left, smaller, larger), CopySign(Select(is_left, larger, smaller), y)};
}

Complex Rsqrt(const Complex& z) {
  const Complex root = Sqrt(z);
  const Complex conjugate = {root.real, -root.imaginary};
  const Expr size = Abs(root);
  const Complex special = {Select(size == 0, z.real.Like(kInfinity), 0),
                           Select(size == 0, kNan, CopySign(0, conjugate.imaginary))};
  return Select((size == 0) | (size == kInfinity), special, conjugate / size / size);
}

Complex Cbrt(const Complex& z) {
  const Expr size = Cbrt(Abs(z));
  const Complex unit = Unit(Atan2(z.imaginary, z.real) / 3);
  return {unit.real * size, TimesOrZero(unit.imaginary, size)};
}

Complex Exp(const Complex& z) { return ExpTimesUnit(z.real, Unit(z.imaginary)); }

Complex Expm1(const Complex& z) {
  const Complex unit = Unit(z.imaginary);
  const Complex exp = ExpTimesUnit(z.real, unit);
  const auto [cosine, sine] = unit;
  const Expr cosine_minus_one = Select(cosine > 0, -(sine * sine) / (1 + cosine), cosine - 1);
  const Expr near_zero = MultiplyAdd(Expm1(z.real), cosine, cosine_minus_one);
  return {Select(Abs(z.real) < 1, near_zero, exp.real - 1), exp.imaginary};
}

Complex Log(const Complex& z) {
  return {LogAbs({z.real, z.real.Like(0)}, z.imaginary), Atan2(z.imaginary, z.real)};
}

Complex Log1p(const Complex& z) {
  const Pair x = ExactSum(1, z.real);
  return {LogAbs(x, z.imaginary), Atan2(z.imaginary, x.high)};
}

Complex Logistic(const Complex& z) {
  // On either side, the exponential is at most one in size.
  const Expr is_left = z.real < 0;
  const Complex exp = Exp(Select(is_left, z, -z));
  return Select(is_left, exp, Real(z.real.Like(1))) / Complex{exp.real + 1, exp.imaginary};
}

Complex Sin(const Complex& z) {
  const auto [sine, cosine] = SinCos(z.real);
  const Complex result = Hyperbolic(z.imaginary, sine, cosine);
  return {result.real, Select(math::IsInfinite(z.imaginary) & IsNan(sine), kInfinity, result.imaginary)};
}

Complex Cos(const Complex& z) {
  const auto [sine, cosine] = SinCos(z.real);
  const Complex result = Hyperbolic(z.imaginary, cosine, -sine);
  return {Select(math::IsInfinite(z.imaginary) & IsNan(sine), kInfinity, result.real), result.imaginary};
}

Complex Tan(const Complex& z) { return OverI(Tanh(TimesI(z))); }

// (sinh x cosh x + i sin y cos y) / (sinh^2 x + cos^2 y), with both sides multiplied by 4 exp(-2 |x|).
Complex Tanh(const Complex& z) {
  const auto [x, y] = z;
  const auto [sine, cosine] = SinCos(y);
  const Expr exponent = Abs(x) * -2;
  const Expr expm1 = Expm1(exponent);
  const Expr root = Exp(exponent * 0.5) * 2;
  const Expr weighted_cosine = root * cosine;
  const Expr denominator = MultiplyAdd(expm1, expm1, weighted_cosine * weighted_cosine);
  const Expr real = CopySign(Select(math::IsInfinite(x), 1, expm1 * (expm1 + 2) / denominator), x);
  const Expr imaginary = weighted_cosine / denominator * root * sine;
  return {Select(x == 0, x, real),
          Select(y == 0, y, Select(math::IsInfinite(x) & IsNan(sine), 0, imaginary))};
}

Complex Pow(const Complex& z, const Complex& w) {
  // The exponential magnifies the error of the logarithm.
  if (!z.real.is_double()) return ToFloat(Pow(ToFloat(z, 64), ToFloat(w, 64)), 32);
  const Complex log = Log(z);
  const Complex power = Exp(Complex{MultiplyAdd(-w.imaginary, log.imaginary, TimesOrZero(w.real, log.real)),
                                    MultiplyAdd(w.real, log.imaginary, TimesOrZero(w.imaginary, log.real))});
  return Select(IsZero(w) | IsZero(log), Real(z.real.Like(1)), power);
}

Complex Atan2(const Complex& y, const Complex& x) {
  return OverI(Log((x + TimesI(y)) / Sqrt(x * x + y * y)));
}

}  // namespace kiln::math
