#include <numbers>

#include "xla/codegen/math/coefficients.h"
#include "xla/codegen/math/functions.h"
#include "xla/codegen/math/instructions.h"

namespace kiln::math {
namespace {

using std::numbers::log2e;

Numbers Ln2(Expr x) { return ByWidth(x, kLn2F32, kLn2F64); }

// x - n log(2).
Expr Reduce(Expr x, Expr n) { return MultiplyAdd(n, -Ln2(x)[1], MultiplyAdd(n, -Ln2(x)[0], x)); }

// These three take |r| <= log(2) / 2.
Expr SecondOrderFactor(Expr r) {
  return Polynomial(r,
                    ByWidth(r, Numbers(kExpF32).subspan(0, IsApproximate(r) ? 3 : Numbers::npos), kExpF64));
}
Expr SmallExpm1(Expr r) { return MultiplyAdd(r * r, SecondOrderFactor(r), r); }
Expr SmallExp(Expr r) { return MultiplyAdd(MultiplyAdd(SecondOrderFactor(r), r, 1), r, 1); }

// Beyond this magnitude, exp is zero or infinite.
double ExpLimit(Expr x) { return ByWidth(x, 105, 746); }
// Beyond this magnitude, adding exp(-|x|) to one changes nothing.
double NegligibleLimit(Expr x) { return ByWidth(x, 20, 40); }

}  // namespace

Expr Exp(Expr x) {
  x = Clamp(x, -ExpLimit(x), ExpLimit(x));
  const Expr n = NearestInteger(x, log2e).value;
  return Scale(SmallExp(Reduce(x, n)), n);
}

Expr Exp(const Pair& x) {
  const Expr high = Clamp(x.high, -ExpLimit(x.high), ExpLimit(x.high));
  const Expr n = NearestInteger(high, log2e).value;
  const Expr low = Select(high == x.high, x.low, 0);  // It may be NaN where the result saturates.
  const Expr r_high = MultiplyAdd(n, -Ln2(n)[0], high), r_low = n * -Ln2(n)[1];
  const Expr r = (r_high + r_low) + low;
  const Pair linear = ExactOrderedSum(1, r_high);
  return Scale(linear.high + MultiplyAdd(r * r, SecondOrderFactor(r), (linear.low + r_low) + low), n);
}

Expr Expm1(Expr x) {
  const Expr clamped = Clamp(x, -NegligibleLimit(x), ByWidth(x, 89, 710));
  const SmallInteger n = NearestInteger(clamped, log2e, x.exponent_bias() - 1);
  const Expr half_power = PowerOfTwo(n.bits);  // The whole power may overflow where the result does not.
  const Expr half = MultiplyAdd(half_power, SmallExpm1(Reduce(clamped, n.value)), half_power - 0.5);
  return Select(Abs(x) < 0x1p-60, x, half + half);
}

Expr Logistic(Expr x) {
  if (!x.features().flushes_denormals) {  // The reciprocal of a finite number misses most subnormal results.
    const Expr exp = Exp(-Abs(x));
    return Select(x < 0, exp, 1) / (exp + 1);
  }
  const Expr negated = Clamp(-x, -NegligibleLimit(x), ByWidth(x, 89, 710));
  const SmallInteger n = NearestInteger(negated, log2e, x.exponent_bias());
  return 1 / MultiplyAdd(PowerOfTwo(n.bits), SmallExp(Reduce(negated, n.value)), 1);
}

// tanh(x) = expm1(2x) / (expm1(2x) + 2).
Expr Tanh(Expr x) {
  const Expr twice = AtMost(Abs(x + x), NegligibleLimit(x));
  const SmallInteger n = NearestInteger(twice, log2e, x.exponent_bias());
  // The error of a one-part log(2) grows with n, but the result's sensitivity to it falls faster.
  const Expr r = MultiplyAdd(n.value, -std::numbers::ln2, twice);
  const Expr power = PowerOfTwo(n.bits);
  const Expr expm1 = MultiplyAdd(power, SmallExpm1(r), power - 1);
  return CopySign(expm1 / (expm1 + 2), x);
}

Expr Erf(Expr x) {
  constexpr int kPieces = 16;
  const double pieces_per_unit = ByWidth(x, kErfF32PiecesPerUnit, kErfF64PiecesPerUnit);
  const Numbers table = ByWidth(x, kErfF32, kErfF64);
  const Expr magnitude = AtMost(Abs(x), (kPieces - 1) / pieces_per_unit);
  const SmallInteger piece = NearestInteger(magnitude, pieces_per_unit);
  absl::InlinedVector<Expr, 16> polynomial;
  for (int i = 0; i < table.size(); i += kPieces) {
    polynomial.push_back(LookUp(table.subspan(i, kPieces), piece.bits));
  }
  // The table is scaled so that this does not underflow for the least normal x.
  const Expr tail = Polynomial(MultiplyAdd(magnitude, pieces_per_unit, -piece.value), polynomial);
  return CopySign(MultiplyAdd(AtMost(magnitude, 1), 16, tail) * (1.0 / 16), x);
}

}  // namespace kiln::math
