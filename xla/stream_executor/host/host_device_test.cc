#include "xla/stream_executor/host/host_device.h"

#include <cstring>
#include <latch>
#include <vector>

#include "gtest/gtest.h"

namespace kiln {
namespace {

TEST(HostDeviceTest, BlocksAreAlignedAndWritable) {
  for (const int64_t size : {0, 1, 5000, 2 << 20, (5 << 20) + 1}) {
    const DeviceMemory first = *HostDevice().memory().Allocate(size),
                       second = *HostDevice().memory().Allocate(size);
    for (void* block : {first.get(), second.get()}) {
      EXPECT_EQ(reinterpret_cast<uintptr_t>(block) % 64, 0);
      std::memset(block, 1, size);
    }
  }
}

TEST(HostDeviceTest, OutOfMemoryIsAnError) {
  EXPECT_TRUE(absl::IsResourceExhausted(HostDevice().memory().Allocate(int64_t{1} << 47).status()));
}

TEST(HostDeviceTest, EventsOrderTwoStreams) {
  const std::unique_ptr<Stream> producer = *HostDevice().CreateStream(),
                                consumer = *HostDevice().CreateStream();
  EXPECT_TRUE((*producer->Record())->IsComplete());
  std::latch start(1);
  std::vector<int> order;
  ASSERT_TRUE(producer->Enqueue([&] { start.wait(); }).ok());
  ASSERT_TRUE(producer->Enqueue([&] { order.push_back(1); }).ok());
  const std::shared_ptr<Event> produced = *producer->Record();
  ASSERT_TRUE(consumer->WaitFor(produced).ok());
  ASSERT_TRUE(consumer->Enqueue([&] { order.push_back(2); }).ok());
  EXPECT_FALSE(produced->IsComplete());
  EXPECT_FALSE(consumer->IsIdle());
  start.count_down();
  ASSERT_TRUE(consumer->Synchronize().ok());
  EXPECT_TRUE(consumer->IsIdle());
  EXPECT_EQ(order, (std::vector{1, 2}));
}

TEST(HostDeviceTest, DestructionWaitsAndWorkCannotWaitForItself) {
  absl::Status status;
  std::unique_ptr<Stream> stream = *HostDevice().CreateStream();
  ASSERT_TRUE(stream->Enqueue([&status, self = stream.get()] { status = self->Synchronize(); }).ok());
  stream.reset();
  EXPECT_TRUE(absl::IsFailedPrecondition(status));
}

}  // namespace
}  // namespace kiln
