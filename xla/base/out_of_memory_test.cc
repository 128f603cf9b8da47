#include "xla/base/out_of_memory.h"

#include <atomic>

#include "gtest/gtest.h"

namespace kiln {
namespace {

TEST(OutOfMemoryTest, AFailedAllocationOnAnyThreadIsAnError) {
  constexpr int64_t kTooMuch = int64_t{1} << 58;
  std::atomic<int> started = 0;
  const absl::Status status = TryInParallel(1000, [&](int64_t task) {
    ++started;
    if (task >= 3) RequireRoomFor(kTooMuch + task);
    return absl::OkStatus();
  });
  EXPECT_EQ(status, OutOfMemory(kTooMuch + 3));
  EXPECT_EQ(started, 1000);
}

}  // namespace
}  // namespace kiln
