#include "xla/codegen/conversions.h"

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "xla/codegen/integers.h"
#include "xla/codegen/math/float_parts.h"
#include "xla/codegen/narrow_floats.h"

namespace kiln {
namespace {

using math::Expr;

int RegisterWidth(ElementType type) { return IsNarrowFloat(type) ? 32 : 8 * ByteWidth(type); }

// Clears the low bits, and sets the next if any was set. A later, coarser rounding then acts as if on the
// original.
Expr RoundToOdd(Expr bits, int count) {
  const int64_t mask = (int64_t{1} << count) - 1;
  return (bits | ((bits & mask) + mask)) & ~mask;
}

// An f32 that rounds to a narrow type as `x` does.
Expr ToSingleForRounding(ElementType type, Expr x) {
  if (!x.is_float()) {
    const bool overflows_before_inexact = FormatOf(type).exponent_bits <= 5;
    if (x.width() <= 16 || overflows_before_inexact) return ToFloat(x, 32);
    if (x.width() == 64) x = Select(Abs(x).AsUnsigned() < int64_t{1} << 53, x, RoundToOdd(x, 11));
    x = ToFloat(x, 64);
  }
  return x.is_double() ? ToFloat(FloatFromBits(RoundToOdd(Bits(x), 52 - 23)), 32) : x;
}

Expr SaturateToInteger(ElementType type, Expr x) {
  const bool is_unsigned = IsUnsigned(type);
  const int value_bits = BitWidth(type) - (is_unsigned ? 0 : 1);
  const double limit = std::ldexp(1.0, value_bits);
  x = is_unsigned ? Select(x > 0, x, 0) : AtLeast(Select(IsNan(x), 0, x), -limit);
  if (value_bits <= x.mantissa_bits()) {
    const Expr whole = ToInteger(AtMost(x, limit - 1), 32, /*is_unsigned=*/value_bits == 32);
    return ToInteger(whole, RegisterWidth(type), is_unsigned);
  }
  // The largest integer is not a float.
  return Select(x < limit, ToInteger(x, BitWidth(type), is_unsigned), ~uint64_t{0} >> (64 - value_bits));
}

}  // namespace

Expr Decode(ElementType type, Expr bits) {
  if (type == ElementType::kPred) return bits != 0;
  if (IsInteger(type)) return Narrow(type, bits);
  return IsNarrowFloat(type) ? DecodeNarrowFloat(type, bits) : FloatFromBits(bits);
}

Expr Encode(ElementType type, Expr value) {
  if (type == ElementType::kPred) return ToInteger(value.AsUnsigned(), 8);
  if (IsInteger(type)) return Wrap(value.AsUnsigned(), BitWidth(type));
  return IsNarrowFloat(type) ? EncodeNarrowFloat(type, value) : Bits(value);
}

Expr Narrow(ElementType type, Expr x) {
  if (IsInteger(type)) return Wrap(x.AsUnsigned(IsUnsigned(type)), BitWidth(type));
  return IsNarrowFloat(type) ? RoundToNarrowFloat(type, x) : x;
}

Expr Convert(ElementType from, ElementType to, Expr x) {
  if (from == to) return x;
  if (to == ElementType::kPred) return x != 0;
  if (IsNarrowFloat(to)) return Narrow(to, ToSingleForRounding(to, x));
  if (IsFloat(to)) return ToFloat(x, BitWidth(to));
  return IsFloat(from) ? SaturateToInteger(to, x) : Narrow(to, ToInteger(x, RegisterWidth(to)));
}

Expr ReducePrecision(ElementType type, const ReducedPrecision& precision, Expr x) {
  const FloatFormat& format = FormatOf(type);
  // Only IEEE 754's layout lets a carry run from the mantissa to infinity. Other types are worked on as f32.
  if (format.specials != FloatFormat::Specials::kIeee) {
    const ReducedPrecision coarser = {
        precision.exponent_bits < format.exponent_bits ? precision.exponent_bits : 8,
        precision.mantissa_bits < format.mantissa_bits ? precision.mantissa_bits : 23};
    return Narrow(type, ReducePrecision(ElementType::kF32, coarser, x));
  }
  Expr bits = Encode(type, x).AsUnsigned();
  if (precision.mantissa_bits < format.mantissa_bits) {
    bits = RoundOffBits(bits, format.mantissa_bits - precision.mantissa_bits);
  }
  Expr result = Decode(type, bits);
  if (precision.exponent_bits < format.exponent_bits) {
    const int bias = (1 << (precision.exponent_bits - 1)) - 1;
    const Expr magnitude = Abs(result);
    const Expr flushed = Select(magnitude < std::ldexp(1.0, 1 - bias), 0, magnitude);
    result = CopySign(Select(magnitude >= std::ldexp(2.0, bias), math::kInfinity, flushed), x);
  }
  return Select(IsNan(x), x, result);
}

}  // namespace kiln
