#include "xla/runtime/sort/top_k.h"

#include <algorithm>
#include <bit>
#include <compare>
#include <cstring>
#include <limits>
#include <numeric>
#include <random>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "hwy/base.h"
#include "hwy/targets.h"
#include "xla/base/element_type.h"

namespace kiln::sort {
namespace {

template <typename T>
bool IsBelow(T a, T b) {
  if constexpr (std::is_floating_point_v<T>) {
    const auto x = std::bit_cast<hwy::MakeSigned<T>>(a), y = std::bit_cast<hwy::MakeSigned<T>>(b);
    return x < 0 && y < 0 ? y < x : x < y;
  }
  return a < b;
}

// Rows of random bits (NaNs among them), of few distinct values, ascending, constant and periodic.
template <typename T>
void ExpectSelects(ElementType type, int64_t rows, int64_t length, int64_t k, bool largest) {
  std::mt19937_64 generator(length + k);
  std::vector<T> in, expected_values;
  std::vector<int32_t> expected_positions, order(length);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t i = 0; i < length; ++i) {
      const T choices[] = {std::bit_cast<T>(static_cast<hwy::MakeUnsigned<T>>(generator())),
                           static_cast<T>(static_cast<T>(generator() % 3) * static_cast<T>(i % 2 ? 1 : -1)),
                           static_cast<T>(i), std::numeric_limits<T>::lowest(),
                           static_cast<T>(i % 16 == 3 ? generator() % 1000 : 0)};
      in.push_back(choices[row % 5]);
    }
    const T* line = &in[row * length];
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.data(), order.data() + length, [&](int32_t a, int32_t b) {
      return largest ? IsBelow(line[b], line[a]) : IsBelow(line[a], line[b]);
    });
    for (int64_t i = 0; i < k; ++i) {
      expected_positions.push_back(order[i]), expected_values.push_back(line[order[i]]);
    }
  }
  std::vector<T> values(rows * k);
  std::vector<int32_t> positions(rows * k);
  ASSERT_TRUE(SelectTopK({IsUnsigned(type), IsFloat(type), sizeof(T), rows, length, k, largest}, in.data(),
                         values.data(), positions.data()));
  SCOPED_TRACE(absl::StrCat(largest ? "largest " : "smallest ", k, " of ", length, " ", type));
  EXPECT_EQ(positions, expected_positions);
  EXPECT_EQ(std::memcmp(values.data(), expected_values.data(), values.size() * sizeof(T)), 0);
}

TEST(TopKTest, EveryThresholdOnEveryTarget) {
  for (int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    for (int64_t length : {1, 8, 17, 32, 33, 65, 176, 1003}) {
      for (int64_t k : {1, 2, 12, 13, 40, 41, 200, 1003}) {
        if (k > length) continue;
        ExpectSelects<float>(ElementType::kF32, 5, length, k, /*largest=*/true);
        ExpectSelects<double>(ElementType::kF64, 5, length, k, /*largest=*/false);
      }
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST(TopKTest, EveryTypeInBothDirections) {
  for (bool largest : {true, false}) {
    for (int64_t length : {9, 300}) {
      ExpectSelects<float>(ElementType::kF32, 5, length, 5, largest);
      ExpectSelects<double>(ElementType::kF64, 5, length, 5, largest);
      ExpectSelects<int32_t>(ElementType::kS32, 5, length, 5, largest);
      ExpectSelects<int64_t>(ElementType::kS64, 5, length, 5, largest);
      ExpectSelects<uint32_t>(ElementType::kU32, 5, length, 5, largest);
      ExpectSelects<uint64_t>(ElementType::kU64, 5, length, 5, largest);
    }
  }
}

TEST(TopKTest, ManyRowsAndLongRows) {
  ExpectSelects<float>(ElementType::kF32, 3001, 8, 2, /*largest=*/true);
  ExpectSelects<float>(ElementType::kF32, 10, 9001, 40, /*largest=*/true);
  ExpectSelects<float>(ElementType::kF32, 5, 9001, 1500, /*largest=*/true);
}

}  // namespace
}  // namespace kiln::sort
