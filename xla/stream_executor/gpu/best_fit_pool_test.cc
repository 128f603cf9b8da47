#include "xla/stream_executor/gpu/best_fit_pool.h"

#include <map>
#include <random>
#include <vector>

#include "gtest/gtest.h"

namespace kiln {
namespace {

constexpr int64_t kMiB = 1 << 20;

// Hands out regions that touch, and have no memory behind them.
class TouchingSource : public MemorySource {
 public:
  explicit TouchingSource(std::map<char*, int64_t>& regions) : regions_(regions) {}
  void* Allocate(int64_t size) override {
    regions_[next_] = size;
    return std::exchange(next_, next_ + size);
  }
  void Free(void* data, int64_t size) override {
    EXPECT_EQ(regions_.extract(static_cast<char*>(data)).mapped(), size);
  }

 private:
  std::map<char*, int64_t>& regions_;
  char* next_ = reinterpret_cast<char*>(kMiB);
};

class BestFitPoolTest : public testing::Test {
 protected:
  BestFitPool MakePool(int64_t limit, bool preallocate) {
    return {std::make_unique<TouchingSource>(regions_), limit, preallocate};
  }
  void TearDown() override { EXPECT_TRUE(regions_.empty()); }

  std::map<char*, int64_t> regions_;
};

TEST_F(BestFitPoolTest, TakesTheSmallestGapAndMergesNeighbours) {
  BestFitPool pool = MakePool(8 * kMiB, true);
  std::vector<DeviceMemory> blocks;
  for (const int64_t size : {3, 1, 2, 2}) blocks.push_back(pool.Allocate(size * kMiB).value());
  void* const smaller_gap = blocks[2].get();
  blocks[0] = nullptr;
  blocks[2] = nullptr;
  EXPECT_EQ(pool.Allocate(1)->get(), smaller_gap);
  EXPECT_EQ(pool.Allocate(6 * kMiB).status().code(), absl::StatusCode::kResourceExhausted);
  blocks[1] = nullptr;
  EXPECT_TRUE(pool.Allocate(6 * kMiB).ok());
  EXPECT_EQ(pool.stats().peak_in_use, 8 * kMiB);
}

TEST_F(BestFitPoolTest, TradesSmallRegionsForALargeOne) {
  BestFitPool pool = MakePool(8 * kMiB, false);
  EXPECT_TRUE(pool.Allocate(3 * kMiB).ok());
  EXPECT_FALSE(pool.Allocate(9 * kMiB).ok());
  EXPECT_EQ(pool.stats().retained, 4 * kMiB);
  EXPECT_TRUE(pool.Allocate(8 * kMiB).ok());
}

TEST_F(BestFitPoolTest, GrowingRequestsDoNotPileUp) {
  BestFitPool pool = MakePool(0, false);
  for (int64_t size = 2048; size <= 4096; size += 64) EXPECT_TRUE(pool.Allocate(size * kMiB).ok());
  EXPECT_EQ(pool.stats().retained, 4096 * kMiB);
}

TEST_F(BestFitPoolTest, BlocksNeverOverlapOrSpanRegions) {
  BestFitPool pool = MakePool(0, false);
  std::mt19937 random(1);
  std::map<char*, DeviceMemory> blocks;
  const auto end_of = [](const auto& block) { return block->first + block->second.get_deleter().size; };
  for (int step = 0; step < 5000; ++step) {
    if (blocks.size() > random() % 64) blocks.erase(std::next(blocks.begin(), random() % blocks.size()));
    DeviceMemory memory = pool.Allocate(random() % (int64_t{4} * kMiB >> random() % 12)).value();
    char* const start = static_cast<char*>(memory.get());
    const auto [block, is_new] = blocks.emplace(start, std::move(memory));
    ASSERT_TRUE(is_new && reinterpret_cast<intptr_t>(start) % 256 == 0);
    ASSERT_TRUE(block == blocks.begin() || end_of(std::prev(block)) <= start);
    ASSERT_TRUE(std::next(block) == blocks.end() || end_of(block) <= std::next(block)->first);
    const auto region = std::prev(regions_.upper_bound(start));
    ASSERT_TRUE(end_of(block) <= region->first + region->second);
  }
}

}  // namespace
}  // namespace kiln
