#include "xla/runtime/sort/sort_rows.h"

#include <algorithm>
#include <array>
#include <bit>
#include <functional>
#include <numeric>
#include <random>
#include <vector>

#include "gtest/gtest.h"
#include "hwy/targets.h"

namespace kiln::sort {
namespace {

using Distribution = std::function<uint64_t(uint64_t random, int64_t position)>;

const Distribution kDistributions[] = {
    [](uint64_t random, int64_t) { return random; },
    [](uint64_t random, int64_t) { return random % 7; },
    [](uint64_t, int64_t) { return ~uint64_t{0}; },
    [](uint64_t, int64_t position) { return -position; },
    // Clusters at every scale, which tie in their leading bits again and again.
    [](uint64_t random, int64_t) { return (random & 0xc000'0300'c000'0007); },
    [](uint64_t random, int64_t) { return random >> random % 64; },
};

template <typename T>
Operand OperandOf(const std::vector<T>& in, std::vector<T>& out) {
  out.resize(in.size());
  return {in.data(), out.data(), sizeof(T)};
}

// Sorts `payload` by `keys`, alone and beside their positions.
template <typename Key, typename Payload>
void ExpectStable(const std::vector<Key>& keys, const std::vector<Payload>& payload, int64_t length) {
  const int64_t count = keys.size();
  std::vector<int32_t> positions(count), sorted_positions;
  std::iota(positions.begin(), positions.end(), 0);
  std::vector<int32_t> order = positions;
  for (int32_t* row = order.data(); row < order.data() + count; row += length) {
    std::stable_sort(row, row + length,
                     [keys = keys.data()](int32_t a, int32_t b) { return keys[a] < keys[b]; });
  }
  std::vector<Key> expected_keys;
  std::vector<Payload> expected_payload;
  for (int32_t position : order) {
    expected_keys.push_back(keys[position]), expected_payload.push_back(payload[position]);
  }

  for (size_t operand_count : {1, 2, 3}) {
    std::vector<Key> sorted_keys;
    std::vector<Payload> sorted_payload;
    const Operand operands[] = {OperandOf(keys, sorted_keys), OperandOf(payload, sorted_payload),
                                OperandOf(positions, sorted_positions)};
    ASSERT_TRUE(SortRows({operands, operand_count}, count / length, length));
    EXPECT_TRUE(sorted_keys == expected_keys) << length;
    EXPECT_TRUE(operand_count < 2 || sorted_payload == expected_payload) << length;
    EXPECT_TRUE(operand_count < 3 || sorted_positions == order) << length;
  }
}

template <typename Key>
void ExpectStableOnEveryDistribution(int64_t rows, int64_t length) {
  std::mt19937_64 generator(length);
  for (const Distribution& distribution : kDistributions) {
    std::vector<Key> keys, payload;
    for (int64_t i = 0; i < rows * length; ++i) {
      keys.push_back(distribution(generator(), i)), payload.push_back(generator());
    }
    ExpectStable(keys, payload, length);
  }
}

TEST(SortRowsTest, EveryThresholdOnEveryTarget) {
  for (int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    for (int64_t length : {1, 2, 7, 8, 15, 16, 17, 32, 33, 65, 257, 4096, 4097}) {
      ExpectStableOnEveryDistribution<uint32_t>(1 + 1100 / length, length);
      ExpectStableOnEveryDistribution<uint64_t>(1 + 1100 / length, length);
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST(SortRowsTest, ThreadsShareRowsAndLongRows) {
  ExpectStableOnEveryDistribution<uint32_t>(37, 300);
  ExpectStableOnEveryDistribution<uint32_t>(1, 50001);
  ExpectStableOnEveryDistribution<uint64_t>(1, 32768);
}

TEST(SortRowsTest, FloatsKeepTheirBitsWhetherOrNotTheyFollowFromTheKeys) {
  std::mt19937 generator(0);
  std::vector<uint32_t> keys, values;
  for (int i = 0; i < 600; ++i) {
    const bool is_negative_zero = i == 280 || i == 403;
    const uint32_t bits = std::bit_cast<uint32_t>(static_cast<int>(generator() % 21) - 10.0f);
    values.push_back(is_negative_zero ? 0x8000'0000 : bits);
    keys.push_back(is_negative_zero ? 0x8000'0000 : bits >> 31 ? ~bits : bits | 0x8000'0000);
  }
  ExpectStable(keys, values, 200);
}

TEST(SortRowsTest, PayloadsOfEverySize) {
  std::vector<uint32_t> keys;
  std::vector<uint8_t> bytes;
  std::vector<uint16_t> halves;
  std::vector<std::array<uint64_t, 2>> pairs;
  for (uint32_t i = 0; i < 200; ++i) {
    keys.push_back(i * 37 % 11), bytes.push_back(i), halves.push_back(300 * i), pairs.push_back({i, ~i});
  }
  for (int64_t length : {10, 100}) {
    ExpectStable(keys, bytes, length);
    ExpectStable(keys, halves, length);
    ExpectStable(keys, pairs, length);
  }
}

}  // namespace
}  // namespace kiln::sort
