// The types of array elements.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace kiln {

// Artifacts store these numbers, so new types go at the end.
// clang-format off
enum class ElementType : uint8_t {
  kPred,
  kS2, kS4, kS8, kS16, kS32, kS64,
  kU2, kU4, kU8, kU16, kU32, kU64,
  kF4E2M1FN, kF8E3M4, kF8E4M3, kF8E4M3FN, kF8E4M3FNUZ, kF8E4M3B11FNUZ, kF8E5M2, kF8E5M2FNUZ, kF8E8M0FNU,
  kF16, kBF16, kF32, kF64,
  kC64, kC128,
  kToken,
};
// clang-format on

enum class ElementKind : uint8_t { kPred, kSigned, kUnsigned, kFloat, kComplex, kToken };

// The bit layout of a floating-point type.
struct FloatFormat {
  enum class Specials : uint8_t {
    kIeee,               // The top exponent holds infinities and NaNs.
    kNanIsAllOnes,       // No infinities.
    kNanIsNegativeZero,  // No infinities, and one zero.
    kFiniteOnly,
  };
  int exponent_bits;
  int mantissa_bits;
  int bias;
  bool has_sign;
  Specials specials;
};

std::string_view Name(ElementType type);  // As in HLO text: "f32".
std::optional<ElementType> ElementTypeNamed(std::string_view name);
ElementKind KindOf(ElementType type);
int BitWidth(ElementType type);  // 1 for pred, 0 for a token.
// Bytes in memory. A type narrower than a byte takes the low bits of one, and the others are zero.
int ByteWidth(ElementType type);
const FloatFormat& FormatOf(ElementType type);
ElementType ComponentType(ElementType type);  // f32 for c64; a real type is its own.
ElementType ComplexType(ElementType component);
ElementType IntegerType(int bits, bool is_signed);

inline bool IsSigned(ElementType type) { return KindOf(type) == ElementKind::kSigned; }
inline bool IsUnsigned(ElementType type) { return KindOf(type) == ElementKind::kUnsigned; }
inline bool IsInteger(ElementType type) { return IsSigned(type) || IsUnsigned(type); }
inline bool IsFloat(ElementType type) { return KindOf(type) == ElementKind::kFloat; }
inline bool IsComplex(ElementType type) { return KindOf(type) == ElementKind::kComplex; }
inline bool IsNarrowFloat(ElementType type) { return IsFloat(type) && BitWidth(type) < 32; }

template <typename Sink>
void AbslStringify(Sink& sink, ElementType type) {
  sink.Append(Name(type));
}

}  // namespace kiln
