// The test drivers refuse what they should, or the executors' tests would prove little.
#include <future>
#include <thread>

#include "xla/stream_executor/gpu/gpu_stream.h"
#include "xla/stream_executor/test_drivers/fixture.h"

namespace kiln {
namespace {

using testing::HasSubstr;

MATCHER_P(IsRefusedWith, result, "") {
  return arg.message().find(absl::StrCat("TEST_ERROR_", result, ":")) != std::string::npos;
}

class RulesTest : public DriverFixture {
 protected:
  RulesTest() { ignores_refusals_ = true; }

  absl::Status Launch(const LaunchDimensions& dimensions) {
    return stream_->Launch(*add_, dimensions, {a_.get(), b_.get(), out_.get()});
  }

  driver::Owned<driver::Marker> NewMarker(unsigned flags) {
    driver::Marker* marker = nullptr;
    EXPECT_OK(driver_->CreateMarker(&marker, flags));
    return {marker, {device_.get(), &driver_->DestroyMarker}};
  }

  driver::Queue* const queue_ = GpuStream::QueueOf(*stream_);
};
INSTANTIATE_TEST_SUITE_P(, RulesTest, testing::Values("cuda", "rocm"),
                         [](const auto& info) { return info.param; });

TEST_P(RulesTest, Launches) {
  EXPECT_THAT(Launch(LaunchDimensions::Linear(0, 1)), IsRefusedWith(driver::kInvalidValue));
  EXPECT_THAT(Launch(LaunchDimensions::Linear(1, 1025)), IsRefusedWith(driver::kInvalidValue));
  EXPECT_THAT(Launch(LaunchDimensions::Linear(1, 1, 228 << 10)), IsRefusedWith(driver::kInvalidValue));
  EXPECT_THAT(stream_->Launch(*add_, kOneThread, {a_.get()}).message(),
              HasSubstr("takes 3 arguments, not 1"));
  EXPECT_EQ(Launch(LaunchDimensions::Linear(1 << 24, 256)).ok(), IsCuda());
  if (!IsCuda()) return;
  EXPECT_THAT(Launch(LaunchDimensions::Linear(1, 1024)), IsRefusedWith(driver::kLaunchOutOfResources));
  EXPECT_THAT(Launch({.blocks = {6, 1, 1}, .cluster = {4, 1, 1}}),
              IsRefusedWith(driver::kInvalidClusterSize));
  EXPECT_THAT(Launch({.blocks = {16, 1, 1}, .cluster = {16, 1, 1}}),
              IsRefusedWith(driver::kInvalidClusterSize));
  ASSERT_OK(driver_->AllowSharedMemory(PackedLaunch(*add_, kOneThread, {}).function, 48 << 10));
  EXPECT_THAT(Launch(LaunchDimensions::Linear(1, 1, 49 << 10)), IsRefusedWith(driver::kInvalidValue));
}

TEST_P(RulesTest, Memory) {
  void* data = &data;
  EXPECT_EQ(driver_->Allocate(&data, 0).ok(), !IsCuda());
  EXPECT_EQ(data, nullptr);
  ASSERT_OK(driver_->Allocate(&data, 8));
  EXPECT_THAT(stream_->Copy(a_.get(), data, 9).message(), HasSubstr("overrun"));
  EXPECT_THAT(driver_->FreePinned(data), IsRefusedWith(driver::kInvalidValue));
  ASSERT_OK(driver_->Free(data));
  EXPECT_THAT(stream_->Fill(data, 0, 1).message(), HasSubstr("freed"));
  std::thread([&] {
    EXPECT_THAT(driver_->Allocate(&data, 8), IsRefusedWith(driver::kInvalidContext));
  }).join();
}

TEST_P(RulesTest, HostFunctions) {
  ASSERT_OK(stream_->Enqueue(
      [&] { EXPECT_THAT(stream_->Fill(a_.get(), 0, 1), IsRefusedWith(driver::kNotPermitted)); }));
  EXPECT_EQ(Download(a_), (Ints{1, 2, 3, 4}));
}

TEST_P(RulesTest, Events) {
  const auto timed = NewMarker(0), untimed = NewMarker(driver::kWithoutTiming);
  float milliseconds;
  EXPECT_OK(driver_->QueryMarker(timed.get()));
  EXPECT_THAT(driver_->GetMilliseconds(&milliseconds, timed.get(), timed.get()),
              IsRefusedWith(driver::kInvalidHandle));
  std::promise<void> gate;
  ASSERT_OK(stream_->Enqueue([opened = gate.get_future()] { opened.wait(); }));
  for (driver::Marker* marker : {timed.get(), untimed.get()}) {
    EXPECT_OK(driver_->RecordMarker(marker, queue_));
  }
  EXPECT_THAT(driver_->GetMilliseconds(&milliseconds, timed.get(), timed.get()),
              IsRefusedWith(driver::kNotReady));
  gate.set_value();
  ASSERT_OK(stream_->Synchronize());
  EXPECT_THAT(driver_->GetMilliseconds(&milliseconds, timed.get(), untimed.get()),
              IsRefusedWith(driver::kInvalidHandle));
  const std::unique_ptr<GpuDevice> other = Open(1);
  const std::unique_ptr<Stream> foreign = other->CreateStream().value();
  EXPECT_THAT(driver_->RecordMarker(timed.get(), GpuStream::QueueOf(*foreign)),
              IsRefusedWith(driver::kInvalidHandle));
}

TEST_P(RulesTest, Captures) {
  EXPECT_THAT(driver_->BeginCapture(nullptr, driver::kCaptureThreadLocal),
              IsRefusedWith(driver::kCaptureUnsupported));
  const auto waits = [](Stream& stream) {
    stream.Synchronize().IgnoreError();
    return absl::OkStatus();
  };
  EXPECT_THAT(device_->Capture(waits).status(), IsRefusedWith(driver::kCaptureInvalidated));
  const auto ends_elsewhere = [&](Stream& stream) {
    std::thread([&] {
      driver::Graph* graph;
      EXPECT_OK(device_->MakeCurrent());
      EXPECT_THAT(driver_->EndCapture(GpuStream::QueueOf(stream), &graph),
                  IsRefusedWith(driver::kCaptureWrongThread));
    }).join();
    return stream.Fill(a_.get(), 0, sizeof(Ints));
  };
  EXPECT_OK(device_->Capture(ends_elsewhere).status());
  EXPECT_EQ(Download(a_), (Ints{1, 2, 3, 4}));
}

}  // namespace
}  // namespace kiln
