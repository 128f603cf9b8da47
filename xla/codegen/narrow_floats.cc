#include "xla/codegen/narrow_floats.h"

#include <cmath>
#include <cstdint>

#include "xla/base/literal.h"
#include "xla/codegen/math/float_parts.h"
#include "xla/codegen/math/instructions.h"

namespace kiln {
namespace {

using math::Expr;
using math::kInfinity;
using math::kNan;
using enum ElementType;
using enum FloatFormat::Specials;

constexpr int kMantissaBits = 23;  // Of f32, as are the next three.
constexpr int kBias = 127;
constexpr int32_t kExponentMask = 0x7f800000;
constexpr int32_t kHalfLeastNormal = 0x00400000;  // The least value of f8e8m0fnu, which is subnormal in f32.

// What follows from the format of a signed type with subnormal numbers.
struct Layout : FloatFormat {
  explicit Layout(ElementType type) : FloatFormat(FormatOf(type)) {}

  int sign_position() const { return exponent_bits + mantissa_bits; }
  int magnitude_mask() const { return (1 << sign_position()) - 1; }
  int infinity_code() const { return magnitude_mask() >> mantissa_bits << mantissa_bits; }
  int largest_code() const {
    return specials == kIeee ? infinity_code() - 1 : magnitude_mask() - (specials == kNanIsAllOnes ? 1 : 0);
  }
  int dropped_bits() const { return kMantissaBits - mantissa_bits; }
  double least_normal() const { return std::ldexp(1.0, 1 - bias); }
  double least_subnormal() const { return std::ldexp(least_normal(), -mantissa_bits); }
};

// Subnormal numbers pass through integers or normal f32 values, so flushing does not touch them.
Expr DecodeByLayout(const Layout& layout, Expr bits) {
  const Expr code = ToInteger(bits.AsUnsigned(), 32);
  const Expr magnitude = code & layout.magnitude_mask();
  const Expr aligned = magnitude << layout.dropped_bits();
  const Expr normal = FloatFromBits(aligned + ((kBias - layout.bias) << kMantissaBits));
  const Expr subnormal = ToFloat(magnitude, 32) * layout.least_subnormal();
  Expr result = Select(magnitude < (1 << layout.mantissa_bits), subnormal, normal);
  if (layout.specials == kIeee || layout.specials == kNanIsAllOnes) {
    result = Select(magnitude > layout.largest_code(), FloatFromBits(aligned | kExponentMask), result);
  }
  result = FlipSign(result, code << (31 - layout.sign_position()));
  return layout.specials == kNanIsNegativeZero ? Select(code == 1 << layout.sign_position(), kNan, result)
                                               : result;
}

Expr EncodeByLayout(const Layout& layout, Expr value) {
  const Expr magnitude = Abs(value);
  const Expr aligned = Bits(magnitude) >> layout.dropped_bits();
  const Expr subnormal = ToInteger(magnitude * (1 / layout.least_subnormal()), 32);
  const Expr normal = aligned - ((kBias - layout.bias) << layout.mantissa_bits);
  Expr code = Select(magnitude < layout.least_normal(), subnormal, normal);
  if (layout.specials == kIeee) code = Select(math::IsFinite(value), code, aligned & layout.magnitude_mask());
  if (layout.specials == kNanIsAllOnes) code = AtMost(code, layout.magnitude_mask());
  const int sign = 1 << layout.sign_position();
  code = code | ((Bits(value) >> (31 - layout.sign_position())) & sign);
  return layout.specials == kNanIsNegativeZero ? Select(IsNan(value), sign, code) : code;
}

Expr RoundByLayout(ElementType type, Expr x) {
  const Layout layout(type);
  const double largest = DecodeFloat(type, layout.largest_code());
  // Adding a power of two whose last place is that of the narrow type does the rounding.
  const Expr magnitude = AtMost(Abs(x), layout.specials == kFiniteOnly ? largest : 2 * largest);
  const Expr binade = AtLeast(FloatFromBits(Bits(magnitude) & kExponentMask), layout.least_normal());
  const double shift = std::ldexp(1.0, layout.dropped_bits());
  const Expr rounded = MultiplyAdd(binade, -shift, MultiplyAdd(binade, shift, magnitude));
  if (layout.specials == kFiniteOnly) return Select(IsNan(x), -0.0, CopySign(rounded, x));
  const Expr result =
      CopySign(Select(rounded > largest, layout.specials == kIeee ? kInfinity : kNan, rounded), x);
  // These formats have one NaN, which sorts last, and one zero: the sum has no negative one.
  return layout.specials == kNanIsNegativeZero ? Select(IsNan(result), kNan, result + 0.0) : result;
}

// As an f16 of 1/256 of the value.
Expr DecodeE4M3ThroughHalf(Expr bits) {
  // The sign lands in the top two bits. Only a NaN carries into the second, which is the exponent's highest.
  const Expr shifted = ToInteger(bits.AsUnsigned(false), 16) << 7;
  return FromHalfBits(shifted ^ ((shifted + 0x80) & 0x4000)) * 256;
}

Expr RoundToBfloat(Expr x) {
  if (x.features().avx512_bf16) return DecodeNarrowFloat(kBF16, ToBfloatBits(x));
  return FloatFromBits(RoundOffBits(Bits(Select(IsNan(x), kNan, x)), 16));
}

// Ties go up, and whatever is not positive and in range gives NaN.
Expr RoundToPowerOfTwo(Expr x) {
  const Expr bits = Bits(x);
  const Expr rounded =
      Select(bits <= kHalfLeastNormal, kHalfLeastNormal, (bits + kHalfLeastNormal) & kExponentMask);
  return Select((bits > 0) & (bits < kExponentMask - kHalfLeastNormal), FloatFromBits(rounded), kNan);
}

}  // namespace

Expr DecodeNarrowFloat(ElementType type, Expr bits) {
  bits = bits.AsUnsigned();
  if (type == kBF16) return FloatFromBits(ToInteger(bits, 32) << 16);
  if (type == kF8E8M0FNU) {
    const Expr power = ToInteger(bits, 32) << kMantissaBits;
    return Select(power == kExponentMask, kNan, FloatFromBits(Select(power == 0, kHalfLeastNormal, power)));
  }
  if (bits.features().half_conversions) {
    if (type == kF16) return FromHalfBits(bits);
    if (type == kF8E5M2) return FromHalfBits(ToInteger(bits, 16) << 8);
    if (type == kF8E4M3FN) return DecodeE4M3ThroughHalf(bits);
  }
  return DecodeByLayout(Layout(type), bits);
}

Expr EncodeNarrowFloat(ElementType type, Expr value) {
  const int width = 8 * ByteWidth(type);
  if (type == kBF16) return ToInteger(Bits(value).AsUnsigned() >> 16, width);
  if (type == kF8E8M0FNU) return ToInteger(Bits(value) >> kMantissaBits, width);
  if (value.features().half_conversions) {
    if (type == kF16) return ToHalfBits(value);
    if (type == kF8E5M2) return ToInteger(ToHalfBits(value).AsUnsigned() >> 8, width);
  }
  return ToInteger(EncodeByLayout(Layout(type), value), width);
}

Expr RoundToNarrowFloat(ElementType type, Expr x) {
  if (type == kBF16) return RoundToBfloat(x);
  if (type == kF8E8M0FNU) return RoundToPowerOfTwo(x);
  if (type == kF16 && x.features().half_conversions) return FromHalfBits(ToHalfBits(x));
  return RoundByLayout(type, x);
}

Expr RoundOffBits(Expr bits, int count) {
  const int64_t unit = int64_t{1} << count;
  return (bits + (unit / 2 - 1) + ((bits.AsUnsigned() >> count) & 1)) & -unit;
}

}  // namespace kiln
