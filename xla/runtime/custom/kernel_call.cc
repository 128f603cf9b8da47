#include "xla/runtime/custom/kernel_call.h"

#include <algorithm>
#include <variant>

#include "xla/base/status.h"

namespace kiln {
namespace {

const Literal* ScalarIn(const ForeignAttribute& attribute) {
  const Literal* const literal = std::get_if<Literal>(&attribute.value);
  return literal != nullptr && literal->shape().rank() == 0 ? literal : nullptr;
}

template <typename T>
absl::StatusOr<T> Absent(std::string_view name, std::optional<T> fallback) {
  KILN_REQUIRE(fallback.has_value(), "the attribute '", name, "' is missing");
  return *fallback;
}

}  // namespace

const ForeignAttribute* KernelCall::Find(std::string_view name) const {
  const auto found = std::ranges::find(attributes, name, &ForeignAttribute::name);
  return found == attributes.end() ? nullptr : &*found;
}

absl::StatusOr<int64_t> KernelCall::Integer(std::string_view name, std::optional<int64_t> fallback) const {
  const ForeignAttribute* const attribute = Find(name);
  if (attribute == nullptr) return Absent(name, fallback);
  const Literal* const scalar = ScalarIn(*attribute);
  KILN_REQUIRE(
      scalar != nullptr && (IsInteger(scalar->shape().type) || scalar->shape().type == ElementType::kPred),
      "the attribute '", name, "' must be an integer");
  return scalar->GetInteger(0);
}

absl::StatusOr<double> KernelCall::Number(std::string_view name, std::optional<double> fallback) const {
  const ForeignAttribute* const attribute = Find(name);
  if (attribute == nullptr) return Absent(name, fallback);
  const Literal* const scalar = ScalarIn(*attribute);
  KILN_REQUIRE(scalar != nullptr && (IsFloat(scalar->shape().type) || IsInteger(scalar->shape().type)),
               "the attribute '", name, "' must be a real number");
  return scalar->GetDouble(0);
}

absl::StatusOr<std::string_view> KernelCall::Text(std::string_view name,
                                                  std::optional<std::string_view> fallback) const {
  const ForeignAttribute* const attribute = Find(name);
  if (attribute == nullptr) return Absent(name, fallback);
  const std::string* const text = std::get_if<std::string>(&attribute->value);
  KILN_REQUIRE(text != nullptr, "the attribute '", name, "' must be a string");
  return *text;
}

void SetInteger(ForeignDictionary& attributes, std::string_view name, int64_t value) {
  auto place = std::ranges::lower_bound(attributes, name, {}, &ForeignAttribute::name);
  if (place == attributes.end() || place->name != name) {
    place = attributes.insert(place, {.name = std::string(name)});
  }
  place->value = Literal::ScalarFromBits(ElementType::kS64, value);
}

}  // namespace kiln
