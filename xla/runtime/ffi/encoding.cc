#include "xla/runtime/ffi/encoding.h"

#include <string>

namespace kiln::ffi {

DataType DataTypeOf(ElementType type) {
  // In the order of ElementType.
  // clang-format off
  static constexpr int32_t kNumbers[] = {
      1,                                   // pred
      26, 21, 2, 3, 4, 5,                  // signed
      27, 22, 6, 7, 8, 9,                  // unsigned
      32, 29, 28, 20, 25, 23, 19, 24, 33,  // f4 and f8
      10, 16, 11, 12,                      // f16, bf16, f32, f64
      15, 18,                              // complex
      17,                                  // token
  };
  // clang-format on
  static_assert(std::size(kNumbers) == static_cast<size_t>(ElementType::kToken) + 1);
  return DataType{kNumbers[static_cast<size_t>(type)]};
}

EncodedDictionary::EncodedDictionary(const ForeignDictionary& dictionary) {
  for (const ForeignAttribute& attribute : dictionary) Add(attribute);
  encoded_ = {.size = std::ssize(dictionary),
              .kinds = kinds_.data(),
              .names = names_.data(),
              .values = values_.data()};
}

void EncodedDictionary::Add(const ForeignAttribute& attribute) {
  const auto add = [&](AttributeKind kind, const void* value) {
    names_.push_back(Keep(Text{attribute.name.data(), attribute.name.size()}));
    kinds_.push_back(kind);
    values_.push_back(value);
  };
  if (const auto* text = std::get_if<std::string>(&attribute.value)) {
    return add(AttributeKind::kString, Keep(Text{text->data(), text->size()}));
  }
  if (const auto* dictionary = std::get_if<ForeignDictionary>(&attribute.value)) {
    return add(AttributeKind::kDictionary, &nested_.emplace_back(*dictionary).get());
  }
  const Literal& literal = std::get<Literal>(attribute.value);
  const DataType type = DataTypeOf(literal.shape().type);
  if (literal.shape().rank() == 0) {
    return add(AttributeKind::kScalar, Keep(Scalar{type, literal.bytes().data()}));
  }
  add(AttributeKind::kArray,
      Keep(Array{type, static_cast<size_t>(literal.shape().element_count()), literal.bytes().data()}));
}

}  // namespace kiln::ffi
