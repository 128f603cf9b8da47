#include "xla/pjrt/abi.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "absl/log/check.h"
#include "xla/base/limits.h"
#include "xla/base/status.h"

namespace kiln::pjrt {
namespace {

using enum ElementType;

// In the order of PJRT's numbers, which start at 1.
// clang-format off
constexpr ElementType kBufferTypes[] = {
    kPred, kS8, kS16, kS32, kS64, kU8, kU16, kU32, kU64, kF16, kF32, kF64, kBF16, kC64, kC128,
    kF8E5M2, kF8E4M3FN, kF8E4M3B11FNUZ, kF8E5M2FNUZ, kF8E4M3FNUZ, kS4, kU4, kToken, kS2, kU2,
    kF8E4M3, kF8E3M4, kF8E8M0FNU, kF4E2M1FN,
};
// clang-format on

}  // namespace

OwnedText::OwnedText(std::string bytes)
    : owner(new std::string(std::move(bytes))), release([](std::string* owned) { delete owned; }) {
  text = *owner;
}

NamedValue NamedValue::String(std::string_view name, std::string_view value) {
  return {.name = name, .kind = Kind::kString, .text = value.data(), .count = value.size()};
}

NamedValue NamedValue::Integer(std::string_view name, int64_t value) {
  return {.name = name, .integer = value};
}

NamedValue NamedValue::Bool(std::string_view name, bool value) {
  return {.name = name, .kind = Kind::kBool, .boolean = value};
}

NamedValue NamedValue::Float(std::string_view name, float value) {
  return {.name = name, .kind = Kind::kFloat, .real = value};
}

NamedValue NamedValue::IntegerList(std::string_view name, absl::Span<const int64_t> values) {
  return {.name = name, .kind = Kind::kIntegerList, .integers = values.data(), .count = values.size()};
}

BufferType ToBufferType(ElementType type) {
  const ElementType* found = absl::c_find(kBufferTypes, type);
  CHECK(found != std::end(kBufferTypes)) << "PJRT has no " << Name(type);
  return static_cast<BufferType>(found - kBufferTypes + 1);
}

absl::StatusOr<Shape> MakeShape(BufferType type, DimensionSpan dimensions) {
  const int number = static_cast<int>(type);
  if (number < 1 || number > std::size(kBufferTypes)) {
    return Unimplemented("Kiln does not support PJRT's element type ", number);
  }
  Shape shape{kBufferTypes[number - 1], Dimensions(dimensions.begin(), dimensions.end())};
  KILN_RETURN_IF_ERROR(CheckLimits(shape));
  return shape;
}

}  // namespace kiln::pjrt
