// The plain data of the PJRT C API, laid out as that specifies.
#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "xla/base/element_type.h"
#include "xla/base/shape.h"

namespace kiln::pjrt {

// Begins nearly every structure.
struct Header {
  size_t size = 0;
  const void* extensions = nullptr;
};

// A pointer field followed by a count field.
template <typename T>
struct Array {
  const T* data = nullptr;
  size_t size = 0;

  Array() = default;
  template <typename Container>
  Array(const Container& container)  // NOLINT(google-explicit-constructor)
      : data(std::data(container)), size(std::size(container)) {}
  absl::Span<const T> span() const { return {data, size}; }
};

struct Text : Array<char> {
  Text() = default;
  Text(std::string_view text) : Array(text) {}    // NOLINT(google-explicit-constructor)
  Text(const std::string& text) : Array(text) {}  // NOLINT(google-explicit-constructor)
  std::string_view view() const { return {data, size}; }
};

// Bytes that the receiver frees by passing `owner` to `release`.
struct OwnedText {
  explicit OwnedText(std::string bytes);

  Text text;
  std::string* owner;
  void (*release)(std::string*);
};

struct NamedValue {
  enum class Kind : int32_t { kString, kInteger, kIntegerList, kFloat, kBool };
  static NamedValue String(std::string_view name, std::string_view value);
  static NamedValue Integer(std::string_view name, int64_t value);
  static NamedValue Bool(std::string_view name, bool value);
  static NamedValue Float(std::string_view name, float value);
  static NamedValue IntegerList(std::string_view name, absl::Span<const int64_t> values);

  Header header = {sizeof(NamedValue)};
  Text name;
  Kind kind = Kind::kInteger;
  union {
    int64_t integer = 0;
    const char* text;
    const int64_t* integers;
    float real;
    bool boolean;
  };
  size_t count = 1;
};

enum class BufferType : int32_t {};
BufferType ToBufferType(ElementType type);
absl::StatusOr<Shape> MakeShape(BufferType type, DimensionSpan dimensions);

struct MemoryLayout {
  Header header;
  Header tiled_header;  // The fields up to `is_strided` describe a tiled layout.
  Array<int64_t> minor_to_major;
  const int64_t* tile_dimensions;
  Array<size_t> tile_ranks;
  int32_t is_strided;
};

struct ProgramCode {
  Header header;
  char* code;
  size_t code_size;
  Text format;
};

}  // namespace kiln::pjrt
