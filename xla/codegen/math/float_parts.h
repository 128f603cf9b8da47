// The building blocks of math functions: polynomials, exponents and arithmetic in twice the precision.
#pragma once

#include <limits>

#include "absl/types/span.h"
#include "xla/codegen/math/expression.h"

namespace kiln::math {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

using Numbers = absl::Span<const double>;

// Picks by the type of `x`.
inline double ByWidth(Expr x, double f32, double f64) { return x.is_double() ? f64 : f32; }
inline Numbers ByWidth(Expr x, Numbers f32, Numbers f64) { return x.is_double() ? f64 : f32; }

inline bool IsApproximate(Expr x) { return x.features().approximate_functions && !x.is_double(); }

inline Expr IsFinite(Expr x) { return Abs(x) < kInfinity; }
inline Expr IsInfinite(Expr x) { return Abs(x) == kInfinity; }
inline Expr SignBit(Expr x) { return Bits(x) < 0; }
// Negates `x` where the top bit of `bits` is set.
Expr FlipSign(Expr x, Expr bits);

// Coefficients are listed from the lowest degree.
Expr Polynomial(Expr x, absl::Span<const Expr> coefficients);
Expr Polynomial(Expr x, Numbers coefficients);

// An integer that is much smaller than the mantissa's range.
struct SmallInteger {
  Expr value;  // As a float.
  Expr bits;   // The low ones are those of the integer plus the bias that was asked for.
};
SmallInteger NearestInteger(Expr x, double factor, int bias = 0);  // To x factor.
// 2^n, from the integer's bits with the exponent bias added. Beyond the normal range, one step gives 0 or
// inf.
inline Expr PowerOfTwo(Expr biased) { return FloatFromBits(biased << biased.mantissa_bits()); }
// x 2^n, for an integer n, as a float, whose half is in the normal range of exponents.
Expr Scale(Expr x, Expr n);

// A positive finite number as mantissa 2^exponent, with the mantissa in [45/64, 45/32): about a factor of
// sqrt(2) to either side of one.
struct Decomposition {
  Expr mantissa;
  Expr exponent;
};
Decomposition Decompose(Expr x);

// c - a b with no rounding of the product, which must be close to c.
Expr Residual(Expr c, Expr a, Expr b);

// The unevaluated sum of a float and a much smaller one.
struct Pair {
  Expr high;
  Expr low;

  Expr Rounded() const { return high + low; }
};
Pair ExactSum(Expr a, Expr b);
Pair ExactOrderedSum(Expr large, Expr small);  // `large` must be a multiple of the last place of `small`.
Pair ExactProduct(Expr a, Expr b);
Pair operator+(const Pair& a, const Pair& b);
Pair operator*(const Pair& a, const Pair& b);
Pair operator*(const Pair& a, Expr b);
Pair operator/(const Pair& a, const Pair& b);
Pair Select(Expr condition, const Pair& if_true, const Pair& if_false);

}  // namespace kiln::math
