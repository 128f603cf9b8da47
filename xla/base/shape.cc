#include "xla/base/shape.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace kiln {

int64_t Product(DimensionSpan values) {
  int64_t product = 1;
  for (int64_t value : values) product *= value;
  return product;
}

Dimensions RowMajorStrides(DimensionSpan sizes) {
  Dimensions strides(sizes.size(), 1);
  for (int64_t i = std::ssize(sizes) - 1; i > 0; --i) strides[i - 1] = strides[i] * sizes[i];
  return strides;
}

Dimensions Sequence(int64_t count, int64_t first) {
  Dimensions values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

Dimensions Pick(DimensionSpan values, DimensionSpan positions) {
  Dimensions picked;
  for (int64_t position : positions) picked.push_back(values[position]);
  return picked;
}

Dimensions Complement(int64_t rank, DimensionSpan taken) {
  Dimensions others;
  for (int64_t i = 0; i < rank; ++i) {
    if (!Contains(taken, i)) others.push_back(i);
  }
  return others;
}

Dimensions Joined(DimensionSpan first, DimensionSpan second) {
  Dimensions joined(first.begin(), first.end());
  joined.insert(joined.end(), second.begin(), second.end());
  return joined;
}

Dimensions InversePermutation(DimensionSpan permutation) {
  Dimensions inverse(permutation.size());
  for (int64_t i = 0; i < std::ssize(permutation); ++i) inverse[permutation[i]] = i;
  return inverse;
}

bool Contains(DimensionSpan values, int64_t value) {
  return std::ranges::find(values, value) != values.end();
}

bool Shape::IsValid() const {
  if (type == ElementType::kToken) return dimensions.empty();
  // Empty dimensions count as one, so that strides cannot overflow either.
  int64_t room = kMaxElementCount;
  for (int64_t size : dimensions) {
    if (size < 0) return false;
    if (size > 1) room /= size;
  }
  return room > 0;
}

std::string Shape::ToString() const { return absl::StrCat(type, "[", absl::StrJoin(dimensions, ","), "]"); }

}  // namespace kiln
