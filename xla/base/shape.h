// Array shapes. Every array is dense and row-major, and every size is static.
#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "xla/base/element_type.h"

namespace kiln {

// One number per dimension: sizes, dimension numbers, strides or an index.
using Dimensions = absl::InlinedVector<int64_t, 6>;
using DimensionSpan = absl::Span<const int64_t>;

int64_t Product(DimensionSpan values);
Dimensions RowMajorStrides(DimensionSpan sizes);                 // In elements.
Dimensions Sequence(int64_t count, int64_t first = 0);           // first, first + 1, ...
Dimensions Pick(DimensionSpan values, DimensionSpan positions);  // values[positions[i]]
Dimensions Complement(int64_t rank, DimensionSpan taken);        // The others below `rank`, ascending.
Dimensions Joined(DimensionSpan first, DimensionSpan second);
Dimensions InversePermutation(DimensionSpan permutation);
bool Contains(DimensionSpan values, int64_t value);

// Small enough that sums of a few sizes in bytes cannot overflow.
inline constexpr int64_t kMaxElementCount = int64_t{1} << 56;

struct Shape {
  ElementType type = ElementType::kToken;
  Dimensions dimensions;

  int64_t rank() const { return static_cast<int64_t>(dimensions.size()); }
  int64_t element_count() const { return Product(dimensions); }
  int64_t byte_size() const { return element_count() * ByteWidth(type); }
  Shape WithType(ElementType other) const { return {other, dimensions}; }
  bool IsValid() const;          // No negative sizes, and at most kMaxElementCount elements.
  std::string ToString() const;  // "f32[2,3]"

  bool operator==(const Shape&) const = default;
  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const Shape& shape) {
    return Hash::combine(std::move(hash), shape.type, shape.dimensions);
  }
  template <typename Sink>
  friend void AbslStringify(Sink& sink, const Shape& shape) {
    sink.Append(shape.ToString());
  }
};

}  // namespace kiln
