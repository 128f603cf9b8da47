#include "xla/client/strided_copy.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <random>
#include <vector>

namespace kiln::client {
namespace {

std::vector<uint8_t> CopyByElement(const StridedArray& array) {
  std::vector<uint8_t> bytes;
  for (int64_t position = 0; position < array.shape.element_count(); ++position) {
    const auto* element = static_cast<const uint8_t*>(array.data);
    for (int64_t axis = array.shape.rank() - 1, rest = position; axis >= 0; --axis) {
      element += rest % array.shape.dimensions[axis] * array.byte_strides[axis];
      rest /= array.shape.dimensions[axis];
    }
    bytes.insert(bytes.end(), element, element + ByteWidth(array.shape.type));
  }
  return bytes;
}

std::vector<uint8_t> RandomBytes(size_t count) {
  std::minstd_rand random;
  std::vector<uint8_t> bytes(count);
  for (uint8_t& byte : bytes) byte = random() >> 8;
  return bytes;
}

void ExpectRightCopy(const StridedArray& array) {
  std::vector<uint8_t> copy(array.shape.byte_size());
  CopyToRowMajor(array, copy.data());
  EXPECT_TRUE(copy == CopyByElement(array))
      << array.shape.ToString() << testing::PrintToString(array.byte_strides);
}

TEST(StridedCopyTest, PermutedReversedSteppedAndBroadcastViews) {
  using enum ElementType;
  const std::vector<uint8_t> memory = RandomBytes(1 << 20);
  std::minstd_rand random;
  for (int trial = 0; trial < 2000; ++trial) {
    StridedArray array{{std::array{kU8, kF16, kF32, kF64, kC128}[trial % 5]}, &memory[memory.size() / 2]};
    if (trial % 7 == 0) array.data = &memory[memory.size() / 2 + 1];
    for (int rank = random() % 5; rank > 0; --rank) array.shape.dimensions.push_back(random() % 6);
    Dimensions order = Sequence(array.shape.rank());
    std::shuffle(order.begin(), order.end(), random);
    array.byte_strides.resize(order.size());
    int64_t stride = ByteWidth(array.shape.type);
    for (const int64_t axis : order) {
      const int step = std::array{1, 1, 1, 1, 2, -1, 0}[random() % 7];
      array.byte_strides[axis] = stride * step;
      stride *= array.shape.dimensions[axis] * std::max(step, 1);
    }
    ExpectRightCopy(array);
  }
}

TEST(StridedCopyTest, ArraysLargeEnoughToShareAmongThreads) {
  const std::vector<uint8_t> memory = RandomBytes(701 * 503 * 4);
  ExpectRightCopy({{ElementType::kF32, {701, 503}}, memory.data(), {503 * 4, 4}});
  ExpectRightCopy({{ElementType::kF32, {701, 503}}, memory.data(), {4, 701 * 4}});
}

TEST(StridedCopyTest, RowMajorIgnoresTheStridesOfUnitDimensions) {
  const Shape shape{ElementType::kF32, {2, 1, 3}};
  EXPECT_TRUE((StridedArray{shape, nullptr, {12, 999, 4}}.IsRowMajor()));
  EXPECT_TRUE((StridedArray{shape, nullptr, {}}.IsRowMajor()));
  EXPECT_FALSE((StridedArray{shape, nullptr, {4, 4, 8}}.IsRowMajor()));
  EXPECT_FALSE((StridedArray{shape, nullptr, {0, 0, 0}}.IsRowMajor()));
}

}  // namespace
}  // namespace kiln::client
