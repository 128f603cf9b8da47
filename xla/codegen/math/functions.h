// Real math functions on f32 and f64, inline and with IEEE 754's special values. On one target, a lane's
// result depends neither on the other lanes nor on their number, except in ScalarPow. docs/numerics.md gives
// the errors.
#pragma once

#include <optional>

#include "xla/codegen/math/expression.h"
#include "xla/codegen/math/float_parts.h"

namespace kiln::math {

// exponentials.cc
Expr Exp(Expr x);
Expr Exp(const Pair& x);  // Of an f64, whose low part may be as large as 2^-8.
Expr Expm1(Expr x);
Expr Logistic(Expr x);
Expr Tanh(Expr x);
Expr Erf(Expr x);

// logarithms.cc
Expr Log(Expr x);
Expr Log(const Pair& x, std::optional<Expr> doublings = std::nullopt);  // Of x 2^doublings.
Expr Log1p(Expr x);
Expr Pow(Expr x, Expr y);
Expr ScalarPow(Expr x, Expr y);  // Of one f64, on a CPU.

// trigonometry.cc
struct SineAndCosine {
  Expr sine;
  Expr cosine;
};
SineAndCosine SinCos(Expr x);
Expr Sin(Expr x);
Expr Cos(Expr x);
Expr Tan(Expr x);
Expr Atan2(Expr y, Expr x);

// algebraic.cc
Expr Maximum(Expr a, Expr b);
Expr Minimum(Expr a, Expr b);
Expr Sign(Expr x);
Expr RoundAwayFromZero(Expr x);
Expr Rsqrt(Expr x);
Expr Cbrt(Expr x);
Expr Remainder(Expr x, Expr y);  // Exact, with the sign of x.

}  // namespace kiln::math
