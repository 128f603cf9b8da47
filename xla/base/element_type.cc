#include "xla/base/element_type.h"

#include <iterator>

#include "absl/log/check.h"

namespace kiln {
namespace {

struct TypeInfo {
  std::string_view name;
  ElementKind kind;
  int bits;
  FloatFormat format = {};
};

using enum ElementKind;
using enum FloatFormat::Specials;

// In the order of ElementType.
constexpr TypeInfo kTypes[] = {
    {"pred", kPred, 1},
    {"s2", kSigned, 2},
    {"s4", kSigned, 4},
    {"s8", kSigned, 8},
    {"s16", kSigned, 16},
    {"s32", kSigned, 32},
    {"s64", kSigned, 64},
    {"u2", kUnsigned, 2},
    {"u4", kUnsigned, 4},
    {"u8", kUnsigned, 8},
    {"u16", kUnsigned, 16},
    {"u32", kUnsigned, 32},
    {"u64", kUnsigned, 64},
    {"f4e2m1fn", kFloat, 4, {2, 1, 1, true, kFiniteOnly}},
    {"f8e3m4", kFloat, 8, {3, 4, 3, true, kIeee}},
    {"f8e4m3", kFloat, 8, {4, 3, 7, true, kIeee}},
    {"f8e4m3fn", kFloat, 8, {4, 3, 7, true, kNanIsAllOnes}},
    {"f8e4m3fnuz", kFloat, 8, {4, 3, 8, true, kNanIsNegativeZero}},
    {"f8e4m3b11fnuz", kFloat, 8, {4, 3, 11, true, kNanIsNegativeZero}},
    {"f8e5m2", kFloat, 8, {5, 2, 15, true, kIeee}},
    {"f8e5m2fnuz", kFloat, 8, {5, 2, 16, true, kNanIsNegativeZero}},
    {"f8e8m0fnu", kFloat, 8, {8, 0, 127, false, kNanIsAllOnes}},
    {"f16", kFloat, 16, {5, 10, 15, true, kIeee}},
    {"bf16", kFloat, 16, {8, 7, 127, true, kIeee}},
    {"f32", kFloat, 32, {8, 23, 127, true, kIeee}},
    {"f64", kFloat, 64, {11, 52, 1023, true, kIeee}},
    {"c64", kComplex, 64},
    {"c128", kComplex, 128},
    {"token", kToken, 0},
};
static_assert(std::size(kTypes) == static_cast<size_t>(ElementType::kToken) + 1);

const TypeInfo& InfoOf(ElementType type) { return kTypes[static_cast<int>(type)]; }

template <typename Predicate>
std::optional<ElementType> FindType(Predicate matches) {
  for (const TypeInfo& info : kTypes) {
    if (matches(info)) return static_cast<ElementType>(&info - kTypes);
  }
  return std::nullopt;
}

}  // namespace

std::string_view Name(ElementType type) { return InfoOf(type).name; }

std::optional<ElementType> ElementTypeNamed(std::string_view name) {
  return FindType([&](const TypeInfo& info) { return info.name == name; });
}

ElementKind KindOf(ElementType type) { return InfoOf(type).kind; }

int BitWidth(ElementType type) { return InfoOf(type).bits; }

int ByteWidth(ElementType type) { return (BitWidth(type) + 7) / 8; }

const FloatFormat& FormatOf(ElementType type) {
  CHECK(IsFloat(type)) << Name(type);
  return InfoOf(type).format;
}

ElementType ComponentType(ElementType type) {
  if (!IsComplex(type)) return type;
  return type == ElementType::kC64 ? ElementType::kF32 : ElementType::kF64;
}

ElementType ComplexType(ElementType component) {
  CHECK(component == ElementType::kF32 || component == ElementType::kF64) << Name(component);
  return component == ElementType::kF32 ? ElementType::kC64 : ElementType::kC128;
}

ElementType IntegerType(int bits, bool is_signed) {
  const ElementKind kind = is_signed ? kSigned : kUnsigned;
  const auto type = FindType([&](const TypeInfo& info) { return info.kind == kind && info.bits == bits; });
  CHECK(type.has_value()) << "no integer type has " << bits << " bits";
  return *type;
}

}  // namespace kiln
