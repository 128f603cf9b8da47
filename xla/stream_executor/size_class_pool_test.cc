#include "xla/stream_executor/size_class_pool.h"

#include <utility>
#include <vector>

#include "gtest/gtest.h"

namespace kiln {
namespace {

constexpr int64_t kMiB = 1 << 20;

// Hands out addresses that have no memory behind them.
class CountingSource : public MemorySource {
 public:
  CountingSource(int64_t capacity, int64_t& lent) : capacity_(capacity), lent_(lent) {}
  void* Allocate(int64_t size) override {
    if (lent_ + size > capacity_) return nullptr;
    lent_ += size;
    return reinterpret_cast<void*>(next_address_ += 64);
  }
  void Free(void*, int64_t size) override { lent_ -= size; }

 private:
  int64_t capacity_;
  int64_t& lent_;
  intptr_t next_address_ = 0;
};

class SizeClassPoolTest : public testing::Test {
 protected:
  SizeClassPool MakePool(int64_t capacity, int64_t retention_limit) {
    return SizeClassPool(std::make_unique<CountingSource>(capacity, lent_), retention_limit);
  }
  void TearDown() override { EXPECT_EQ(lent_, 0); }

  int64_t lent_ = 0;
};

TEST_F(SizeClassPoolTest, RoundsUpByAtMostAQuarter) {
  SizeClassPool pool = MakePool(INT64_MAX, 0);
  for (int64_t size = 0; size < kMiB * kMiB; size += 1 + size / 17) {
    const DeviceMemory block = *pool.Allocate(size);
    ASSERT_NE(block, nullptr);
    ASSERT_GE(lent_, size);
    ASSERT_LE(lent_, size + size / 4 + 64);
  }
}

TEST_F(SizeClassPoolTest, ReusesTheMostRecentlyFreedBlock) {
  SizeClassPool pool = MakePool(kMiB, kMiB);
  DeviceMemory first = *pool.Allocate(1000), second = *pool.Allocate(1000);
  void* const address = first.get();
  second.reset();
  first.reset();
  EXPECT_EQ(pool.stats().retained, 2048);
  EXPECT_EQ(pool.Allocate(990)->get(), address);
  EXPECT_EQ(pool.stats().in_use, 0);
  EXPECT_EQ(pool.stats().peak_in_use, 2048);
  EXPECT_EQ(pool.stats().allocation_count, 3);
}

TEST_F(SizeClassPoolTest, LetsTheOldestGoAtTheLimit) {
  SizeClassPool pool = MakePool(100 * kMiB, 6 * kMiB);
  for (const int64_t size : {3 * kMiB, kMiB, 4 * kMiB, 7 * kMiB}) ASSERT_TRUE(pool.Allocate(size).ok());
  EXPECT_EQ(lent_, 5 * kMiB);
}

TEST_F(SizeClassPoolTest, KeepsLittleMoreThanWasEverInUse) {
  SizeClassPool pool = MakePool(INT64_MAX, INT64_MAX);
  for (int64_t size = 64 * kMiB; size <= 1024 * kMiB; size += 16 * kMiB) {
    ASSERT_TRUE(pool.Allocate(size).ok());
  }
  EXPECT_LE(lent_, 1600 * kMiB);
}

TEST_F(SizeClassPoolTest, GivesEverythingBackBeforeFailing) {
  SizeClassPool pool = MakePool(4 * kMiB, 4 * kMiB);
  EXPECT_TRUE(pool.Allocate(2 * kMiB).ok());
  EXPECT_TRUE(pool.Allocate(3 * kMiB).ok());
  EXPECT_TRUE(absl::IsResourceExhausted(pool.Allocate(5 * kMiB).status()));
  EXPECT_TRUE(absl::IsResourceExhausted(pool.Allocate(INT64_MAX).status()));
}

}  // namespace
}  // namespace kiln
