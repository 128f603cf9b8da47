// Kiln's element types and attributes in the FFI's terms.
#pragma once

#include <deque>
#include <list>
#include <variant>
#include <vector>

#include "xla/base/foreign_attribute.h"
#include "xla/runtime/ffi/abi.h"

namespace kiln::ffi {

DataType DataTypeOf(ElementType type);

// Points into the dictionary that it was made from.
class EncodedDictionary {
 public:
  explicit EncodedDictionary(const ForeignDictionary& dictionary);
  EncodedDictionary(const EncodedDictionary&) = delete;
  EncodedDictionary& operator=(const EncodedDictionary&) = delete;

  const Dictionary& get() const { return encoded_; }

 private:
  template <typename Value>
  const Value* Keep(const Value& value) {
    return &std::get<Value>(storage_.emplace_back(value));
  }
  void Add(const ForeignAttribute& attribute);

  std::deque<std::variant<Text, Scalar, Array>> storage_;
  std::list<EncodedDictionary> nested_;
  std::vector<AttributeKind> kinds_;
  std::vector<const Text*> names_;
  std::vector<const void*> values_;
  Dictionary encoded_;
};

}  // namespace kiln::ffi
