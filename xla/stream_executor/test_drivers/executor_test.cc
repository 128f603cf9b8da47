// The CUDA and ROCm executors, against drivers that refuse whatever breaks a rule.
#include <future>
#include <thread>
#include <vector>

#include "xla/stream_executor/command_buffer.h"
#include "xla/stream_executor/gpu/gpu_platform.h"
#include "xla/stream_executor/test_drivers/fixture.h"

namespace kiln {
namespace {

using testing::HasSubstr;
using Code = absl::StatusCode;

constexpr int64_t kMiB = 1 << 20;

class ExecutorTest : public DriverFixture {};
INSTANTIATE_TEST_SUITE_P(, ExecutorTest, testing::Values("cuda", "rocm"),
                         [](const auto& info) { return info.param; });

TEST_P(ExecutorTest, DescribesTheGpu) {
  const DeviceDescription& gpu = device_->description();
  EXPECT_EQ(device_->platform(), GetParam());
  EXPECT_EQ(gpu.target, IsCuda() ? "sm_90a" : "gfx942");
  EXPECT_EQ(gpu.name, "Test " + gpu.target);
  EXPECT_EQ(gpu.warp_size, IsCuda() ? 32 : 64);
  EXPECT_EQ(gpu.max_shared_bytes_per_block, (IsCuda() ? 227 : 64) << 10);
  EXPECT_EQ(gpu.has_clusters, IsCuda());
  EXPECT_EQ(gpu.memory_bytes, 1024 * kMiB);
  const std::unique_ptr<GpuDevice> other = Open(3);
  EXPECT_EQ(*driver_->OrdinalOf(other->memory().Allocate(1)->get()), 3);
}

TEST_P(ExecutorTest, SaysWhenThereIsNoGpu) {
  for (const driver::Result result : {driver::kNoDevice, driver::kStubLibrary}) {
    std::unique_ptr<driver::Driver> loaded = Load();
    control_.fail("Initialize", 0, result);
    const absl::Status status = OpenGpuPlatform(std::move(loaded)).status();
    EXPECT_EQ(status.code(), Code::kFailedPrecondition);
    EXPECT_THAT(status.message(), HasSubstr("driver finds no GPU"));
  }
  const std::unique_ptr<Platform> platform(*OpenGpuPlatform(Load()));
  EXPECT_THAT(platform->GetDevice(12).status().message(), HasSubstr("has 12 devices"));
}

TEST_P(ExecutorTest, HonoursMemoryOptions) {
  const auto driver_allocations = [&](const MemoryOptions& options, const char* call = "Allocate") {
    const std::unique_ptr<GpuDevice> device = Open(1, options);
    const int64_t before = control_.count(call);
    std::vector<DeviceMemory> blocks;
    for (int i = 0; i < 14; ++i) blocks.push_back(device->memory().Allocate(kMiB).value());
    EXPECT_NE(device->memory().Allocate(0)->get(), nullptr);
    return control_.count(call) - before;
  };
  EXPECT_EQ(driver_allocations({.preallocate = true, .fraction = 0.75}), 1);
  EXPECT_EQ(driver_allocations({}), 4);  // 2, 4, 8 and 16 MiB.
  EXPECT_EQ(driver_allocations({.is_pooled = false}), 15);
  EXPECT_EQ(driver_allocations({.fraction = 2}, "AllocateUnified"), 4);

  const std::unique_ptr<GpuDevice> small = Open(1, {.fraction = 0.25, .collective_bytes = kMiB});
  EXPECT_THAT(small->memory().Allocate(257 * kMiB).status().message(), HasSubstr("limit is 256.00 MiB"));
  EXPECT_OK(small->memory(MemorySpace::kCollective).Allocate(kMiB).status());
  EXPECT_FALSE(small->memory(MemorySpace::kCollective).Allocate(kMiB + 1).ok());
  EXPECT_FALSE(GpuDevice::Open(*driver_, 1, {.fraction = 0}).ok());
  EXPECT_THAT(MemoryOptions().SetAllocator("best").message(), HasSubstr("'best'"));
}

TEST_P(ExecutorTest, UnifiedMemoryTakesFloatAtomics) {
  const int64_t before = control_.count("Advise");
  EXPECT_OK(Open(1, {.fraction = 2})->memory().Allocate(1).status());
  EXPECT_EQ(control_.count("Advise") - before, IsCuda() ? 0 : 1);
}

TEST_P(ExecutorTest, PreallocatesWhatIsLeft) {
  const std::unique_ptr<GpuDevice> first = Open(1), second = Open(1, {.preallocate = true});
  const DeviceMemory taken = first->memory().Allocate(512 * kMiB).value();
  EXPECT_OK(second->memory().Allocate(1).status());
  EXPECT_THAT(second->memory().stats().retained,
              testing::AllOf(testing::Gt(450 * kMiB), testing::Le(512 * kMiB)));
}

TEST_P(ExecutorTest, ReusesMemoryInStreamOrder) {
  std::promise<void> gate;
  ASSERT_OK(stream_->Enqueue([opened = gate.get_future()] { opened.wait(); }));
  DeviceMemory arena = stream_->ordered_memory()->Allocate(600 * kMiB).value();
  void* const first = arena.get();
  arena.reset();
  EXPECT_EQ(stream_->ordered_memory()->Allocate(590 * kMiB)->get(), first);
  EXPECT_LT(device_->memory().stats().in_use, kMiB);
  EXPECT_OK(
      stream_->ordered_memory()->Allocate(1).status());  // Too small for it, and too soon to give it back.
  EXPECT_NE(device_->memory().Allocate(100 * kMiB)->get(), first);
  gate.set_value();
  EXPECT_OK(device_->memory().Allocate(600 * kMiB).status());
  EXPECT_LT(device_->memory().stats().in_use, kMiB);
}

TEST_P(ExecutorTest, CopiesAndFillsEveryKindOfMemory) {
  for (const MemorySpace space :
       {MemorySpace::kDevice, MemorySpace::kPinned, MemorySpace::kUnified, MemorySpace::kCollective}) {
    const DeviceMemory memory = device_->memory(space).Allocate(sizeof(Ints)).value();
    ASSERT_OK(stream_->FillWords(memory.get(), 7, 4));
    ASSERT_OK(stream_->Fill(memory.get(), 0xff, 8));
    ASSERT_OK(stream_->Copy(a_.get(), memory.get(), 4));
    ASSERT_OK(stream_->Copy(nullptr, nullptr, 0));
    EXPECT_EQ(Download(memory), (Ints{1, -1, 7, 7}));
  }
}

TEST_P(ExecutorTest, OrdersStreamsByEvents) {
  const std::unique_ptr<Stream> other = device_->CreateStream(StreamPriority::kHigh).value();
  std::promise<void> gate;
  const std::shared_ptr<Event> start = other->RecordTimed().value();
  ASSERT_OK(other->Enqueue([opened = gate.get_future()] { opened.wait(); }));
  ASSERT_OK(other->Copy(b_.get(), a_.get(), sizeof(Ints)));
  const std::shared_ptr<Event> copied = other->RecordTimed().value();
  ASSERT_OK(IsCuda() ? stream_->WaitFor(copied) : stream_->WaitForForeign(other->native_handle()));
  ASSERT_OK(stream_->Launch(*add_, kOneThread, {a_.get(), b_.get(), out_.get()}));
  EXPECT_FALSE(copied->IsComplete());
  EXPECT_FALSE(stream_->IsIdle());
  gate.set_value();
  EXPECT_EQ(Download(out_), (Ints{20, 40, 60, 80}));
  EXPECT_GT(*copied->SecondsSince(*start), 0);
}

TEST_P(ExecutorTest, CompletionsMayUseTheDeviceAndOutliveNothing) {
  {
    const std::unique_ptr<Stream> other = device_->CreateStream().value();
    other->OnCompletion([&, &other = *other](const absl::Status& status) {
      EXPECT_OK(status);
      EXPECT_OK(other.Copy(a_.get(), out_.get(), sizeof(Ints)));
      other.OnCompletion([&](const absl::Status&) { EXPECT_OK(other.FillWords(out_.get(), 9, 1)); });
    });
  }
  EXPECT_EQ(Download(out_), (Ints{9, 2, 3, 4}));
}

TEST_P(ExecutorTest, SharesModulesByContentUntilTheirLastKernelGoes) {
  const std::string other_image = image_ + "\n";
  const int64_t loads = control_.count("LoadModule"), unloads = control_.count("UnloadModule");
  auto add = device_->LoadKernel(std::string(other_image), "Add").value();
  auto less = device_->LoadKernel(std::string(other_image), "Less").value();
  EXPECT_EQ(control_.count("LoadModule"), loads + 1);
  EXPECT_EQ(add->metadata().registers_per_thread, 128);
  EXPECT_EQ(*add->Occupancy(128, 0), 4);
  add.reset();
  EXPECT_EQ(control_.count("UnloadModule"), unloads);
  less.reset();
  EXPECT_EQ(control_.count("UnloadModule"), unloads + 1);
  EXPECT_OK(device_->LoadKernel(other_image, "Add").status());
  EXPECT_EQ(control_.count("LoadModule"), loads + 2);
}

TEST_P(ExecutorTest, SaysWhyAKernelDoesNotLoad) {
  const absl::Status absent = device_->LoadKernel(image_, "Absent").status();
  EXPECT_EQ(absent.code(), Code::kNotFound);
  EXPECT_THAT(absent.message(), HasSubstr("kernel Absent"));
  const absl::Status nonsense = device_->LoadKernel("nonsense", "Add").status();
  EXPECT_EQ(nonsense.code(), Code::kInvalidArgument);
  EXPECT_THAT(nonsense.message(), HasSubstr(IsCuda() ? "ptxas line 1" : "hipModuleLoadData failed"));
  std::string foreign = IsCuda() ? ".version 8.7\n.target sm_120\n" : image_;
  if (!IsCuda()) foreign[48] = 0x3f;  // The processor in the header's flags: gfx90a.
  EXPECT_EQ(device_->LoadKernel(foreign, "Add").status().code(), Code::kFailedPrecondition);
  if (IsCuda()) {
    EXPECT_THAT(device_->LoadKernel(".version 10.0\n.target sm_90\n", "Add").status().message(),
                HasSubstr("newer than the driver"));
  }
  ignores_refusals_ = true;
}

TEST_P(ExecutorTest, ALaunchAsksTheDriverNothing) {
  const auto questions = [&] {
    return control_.count("GetOccupancy") + control_.count("GetFunctionAttribute") +
           control_.count("AllowSharedMemory");
  };
  const int64_t before = questions();
  const auto all_shared = LaunchDimensions::Linear(1, 1, device_->description().max_shared_bytes_per_block);
  std::thread([&] {
    EXPECT_OK(stream_->Launch(*add_, all_shared, {a_.get(), b_.get(), out_.get()}));
  }).join();
  EXPECT_EQ(Download(out_), (Ints{11, 22, 33, 44}));
  EXPECT_EQ(questions(), before);
}

TEST_P(ExecutorTest, LaunchesClustersOnlyOnCuda) {
  const LaunchDimensions clustered{.blocks = {8, 1, 1}, .cluster = {4, 1, 1}};
  const absl::Status status = stream_->Launch(*add_, clustered, {a_.get(), b_.get(), out_.get()});
  if (!IsCuda()) return [&] { EXPECT_EQ(status.code(), Code::kUnimplemented); }();
  const std::unique_ptr<CommandBuffer> commands = device_->CreateCommandBuffer().value();
  ASSERT_OK(commands->AddLaunch(*add_, clustered, {out_.get(), a_.get(), out_.get()}));
  ASSERT_OK(commands->Submit(*stream_));
  EXPECT_EQ(Download(out_), (Ints{12, 24, 36, 48}));
}

TEST_P(ExecutorTest, PatchesOnlyTheCommandsThatChange) {
  const int64_t handles = control_.live_handles(), instances = control_.count("Instantiate");
  const int64_t kernel_patches = control_.count("SetKernelNode"),
                child_patches = control_.count("SetChildNode");
  std::unique_ptr<CommandBuffer> commands = device_->CreateCommandBuffer().value();
  const DeviceMemory copy = Upload({});
  const auto submit = [&](void* addend) {  // out += addend + a; copy = addend
    commands->Rewind();
    ASSERT_OK(commands->AddLaunch(*add_, kOneThread, {out_.get(), addend, out_.get()}));
    ASSERT_OK(commands->AddCaptured(this, {}, [](Stream&) { return absl::OkStatus(); }));
    ASSERT_OK(commands->AddLaunch(*add_, kOneThread, {out_.get(), a_.get(), out_.get()}));
    ASSERT_OK(commands->AddCaptured(this, {addend},
                                    [&](Stream& stream) { return stream.Copy(addend, copy.get(), 16); }));
    ASSERT_OK(commands->Submit(*stream_));
  };
  for (void* addend : {a_.get(), a_.get(), b_.get()}) submit(addend);
  EXPECT_EQ(Download(out_), (Ints{15, 30, 45, 60}));
  EXPECT_EQ(Download(copy), (Ints{10, 20, 30, 40}));
  EXPECT_EQ(control_.count("SetKernelNode"), kernel_patches + 1);
  EXPECT_EQ(control_.count("SetChildNode"), child_patches + 1);
  for (int i = 0; i < 300; ++i) submit(i % 2 == 0 ? a_.get() : b_.get());
  EXPECT_EQ(Download(out_)[0], 15 + 150 * 13);
  EXPECT_EQ(control_.count("Instantiate"), instances + (IsCuda() ? 1 : 2));

  commands->Rewind();
  EXPECT_FALSE(commands->Submit(*stream_).ok());
  EXPECT_FALSE(
      commands->AddLaunch(*add_, LaunchDimensions::Linear(2, 1), {a_.get(), a_.get(), a_.get()}).ok());
  commands.reset();
  EXPECT_EQ(control_.live_handles(), handles + 1);  // The stream that captures.
}

TEST_P(ExecutorTest, EnablesPeersOneWay) {
  std::vector<std::unique_ptr<GpuDevice>> devices;
  for (int i = 0; i < TestDriver::kDeviceCount; ++i) devices.push_back(Open(i));
  EXPECT_FALSE(*device_->EnablePeerAccess(*devices[2]));
  EXPECT_TRUE(*device_->EnablePeerAccess(*devices[1]));
  EXPECT_TRUE(*device_->EnablePeerAccess(*devices[1]));
  const DeviceMemory remote = devices[1]->memory().Allocate(sizeof(Ints)).value();
  ASSERT_OK(stream_->Launch(*add_, kOneThread, {a_.get(), b_.get(), remote.get()}));
  EXPECT_EQ(Download(remote), (Ints{11, 22, 33, 44}));
  int peers = 1;
  for (int i = 3; i < TestDriver::kDeviceCount; ++i) peers += *device_->EnablePeerAccess(*devices[i]);
  EXPECT_EQ(peers, IsCuda() ? 8 : 10);
}

TEST_P(ExecutorTest, AFaultFailsAllLaterWorkOnItsDevice) {
  const std::unique_ptr<GpuDevice> device = Open(11);
  const DeviceMemory memory = device->memory().Allocate(sizeof(Ints)).value();
  const std::shared_ptr<const Kernel> add = device->LoadKernel(image_, "Add").value();
  std::unique_ptr<Stream> stream = device->CreateStream().value();
  control_.fail("Add", 0, driver::kIllegalAddress);
  ASSERT_OK(stream->Launch(*add, kOneThread, {memory.get(), memory.get(), memory.get()}));
  for (int i = 0; i < 2; ++i) {
    std::promise<absl::Status> outcome;
    stream->OnCompletion([&](absl::Status status) { outcome.set_value(std::move(status)); });
    EXPECT_THAT(outcome.get_future().get().message(), HasSubstr("TEST_ERROR_700"));
  }
  EXPECT_FALSE(stream->Fill(memory.get(), 0, 1).ok());
  EXPECT_TRUE(stream->IsIdle());
  EXPECT_EQ(Download(a_), (Ints{1, 2, 3, 4}));
  ignores_refusals_ = true;
}

}  // namespace
}  // namespace kiln
