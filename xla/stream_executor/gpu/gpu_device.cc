#include "xla/stream_executor/gpu/gpu_device.h"

#include <utility>

#include "absl/memory/memory.h"
#include "xla/base/status.h"
#include "xla/stream_executor/gpu/best_fit_pool.h"
#include "xla/stream_executor/gpu/gpu_command_buffer.h"
#include "xla/stream_executor/gpu/gpu_stream.h"

namespace kiln {
namespace {

constexpr double kLargestFraction = 1000;

class DriverMemory final : public MemorySource {
 public:
  DriverMemory(const GpuDevice& device, MemorySpace space)
      : device_(device), driver_(device.driver()), space_(space) {}

  void* Allocate(int64_t size) override {
    void* data = nullptr;
    if (!device_.MakeCurrent().ok() || !Allocate(&data, size).ok()) return nullptr;
    if (space_ != MemorySpace::kUnified ||
        driver_.PrepareUnified(data, size, device_.description().ordinal).ok()) {
      return data;
    }
    Free(data, size);
    return nullptr;
  }

  void Free(void* data, int64_t) override {
    if (!device_.MakeCurrent().ok()) return;
    (space_ == MemorySpace::kPinned ? driver_.FreePinned : driver_.Free)(data).IgnoreError();
  }

 private:
  absl::Status Allocate(void** data, size_t size) const {
    switch (space_) {
      case MemorySpace::kPinned: return driver_.AllocatePinned(data, size, driver::kPinnedForAllDevices);
      case MemorySpace::kUnified: return driver_.AllocateUnified(data, size, driver::kUnifiedForAllStreams);
      default: return driver_.Allocate(data, size);
    }
  }

  const GpuDevice& device_;
  const driver::Driver& driver_;
  const MemorySpace space_;
};

std::unique_ptr<MemoryPool> MakePool(const GpuDevice& device, MemorySpace space, int64_t limit = 0,
                                     bool preallocate = false, bool is_pooled = true) {
  auto source = std::make_unique<DriverMemory>(device, space);
  // The emulator checks addresses against its own allocations, which a pool would hide.
  if (!is_pooled || device.driver().is_emulated()) return MakeDirectPool(std::move(source), limit);
  return std::make_unique<BestFitPool>(std::move(source), limit, preallocate);
}

std::unique_ptr<MemoryPool> MakeMainPool(const GpuDevice& device, const MemoryOptions& options) {
  if (!options.is_pooled) return MakePool(device, MemorySpace::kDevice, 0, false, false);
  const auto limit = static_cast<int64_t>(options.fraction * device.description().memory_bytes);
  return MakePool(device, options.fraction > 1 ? MemorySpace::kUnified : MemorySpace::kDevice,
                  std::max<int64_t>(limit, 1), options.preallocate);
}

}  // namespace

absl::StatusOr<std::unique_ptr<GpuDevice>> GpuDevice::Open(const driver::Driver& driver, int ordinal,
                                                           const MemoryOptions& options) {
  KILN_REQUIRE(options.fraction > 0 && options.fraction <= kLargestFraction,
               "The fraction of a GPU's memory must be above 0 and at most ", kLargestFraction, ", not ",
               options.fraction);
  KILN_REQUIRE(options.collective_bytes >= 0, "The size of collective memory cannot be negative");
  KILN_ASSIGN_OR_RETURN(driver::Gpu gpu, driver.Open(ordinal));
  auto device = absl::WrapUnique(new GpuDevice(driver, std::move(gpu), options));
  KILN_RETURN_IF_ERROR(device->MakeCurrent());
  void* signal = nullptr;
  KILN_RETURN_IF_ERROR(driver.AllocatePinned(&signal, sizeof(LoopSignal),
                                             driver::kPinnedForAllDevices | driver::kPinnedForKernels));
  device->loop_signal_ = {new (signal) LoopSignal, {device.get(), &driver.FreePinned}};
  return device;
}

GpuDevice::GpuDevice(const driver::Driver& driver, driver::Gpu gpu, const MemoryOptions& options)
    : driver_(driver),
      gpu_(std::move(gpu)),
      memory_(MakeMainPool(*this, options)),
      pinned_memory_(MakePool(*this, MemorySpace::kPinned)),
      unified_memory_(MakePool(*this, MemorySpace::kUnified)),
      collective_memory_(MakePool(*this, MemorySpace::kCollective, options.collective_bytes, true)) {}

MemoryPool& GpuDevice::memory(MemorySpace space) {
  switch (space) {
    case MemorySpace::kPinned: return *pinned_memory_;
    case MemorySpace::kUnified: return *unified_memory_;
    case MemorySpace::kCollective: return *collective_memory_;
    default: return memory_;
  }
}

absl::StatusOr<driver::Owned<driver::Queue>> GpuDevice::CreateQueue(StreamPriority priority) {
  KILN_RETURN_IF_ERROR(MakeCurrent());
  int lowest = 0, chosen = 0;
  if (priority == StreamPriority::kHigh) KILN_RETURN_IF_ERROR(driver_.GetPriorityRange(&lowest, &chosen));
  driver::Queue* queue = nullptr;
  KILN_RETURN_IF_ERROR(driver_.CreateQueue(&queue, driver::kApartFromDefaultStream, chosen));
  return driver::Owned<driver::Queue>(queue, {this, &driver_.DestroyQueue});
}

absl::StatusOr<std::unique_ptr<Stream>> GpuDevice::CreateStream(StreamPriority priority) {
  KILN_ASSIGN_OR_RETURN(auto queue, CreateQueue(priority));
  return std::make_unique<GpuStream>(*this, std::move(queue), &memory_);
}

absl::StatusOr<std::shared_ptr<const Kernel>> GpuDevice::LoadKernel(std::string_view image,
                                                                    std::string_view name) {
  KILN_RETURN_IF_ERROR(MakeCurrent());
  const auto module = modules_.Get(image, [&] { return GpuModule::Load(*this, image); });
  auto kernel = module.ok() ? GpuKernel::Find(*this, *module, name) : module.status();
  if (kernel.ok()) return kernel;
  return absl::Status(kernel.status().code(),
                      absl::StrCat("Cannot load the kernel ", name, ": ", kernel.status().message()));
}

absl::StatusOr<std::unique_ptr<CommandBuffer>> GpuDevice::CreateCommandBuffer() {
  return MakeGpuCommandBuffer(*this);
}

absl::StatusOr<bool> GpuDevice::EnablePeerAccess(Device& peer) {
  if (&peer == this) return true;
  if (peer.platform() != platform()) return false;
  KILN_RETURN_IF_ERROR(MakeCurrent());
  const absl::Status status = driver_.EnablePeer(gpu_, static_cast<GpuDevice&>(peer).gpu_);
  if (status.ok() || absl::IsAlreadyExists(status)) return true;
  if (absl::IsUnimplemented(status) || absl::IsResourceExhausted(status)) return false;
  return status;
}

absl::StatusOr<driver::Owned<driver::Graph>> GpuDevice::Capture(
    absl::FunctionRef<absl::Status(Stream&)> enqueue) {
  const std::lock_guard lock(capture_mutex_);
  if (capture_stream_ == nullptr) {
    KILN_ASSIGN_OR_RETURN(auto queue, CreateQueue(StreamPriority::kNormal));
    capture_stream_ = std::make_unique<GpuStream>(*this, std::move(queue), nullptr);
  }
  driver::Queue* const queue = GpuStream::QueueOf(*capture_stream_);
  KILN_RETURN_IF_ERROR(MakeCurrent());
  // In this mode a call that a replay would miss, such as an allocation, fails the capture.
  KILN_RETURN_IF_ERROR(driver_.BeginCapture(queue, driver::kCaptureThreadLocal));
  absl::Status status = enqueue(*capture_stream_);
  status.Update(MakeCurrent());
  driver::Graph* graph = nullptr;
  status.Update(driver_.EndCapture(queue, &graph));
  driver::Owned<driver::Graph> owned(graph, {this, &driver_.DestroyGraph});
  KILN_RETURN_IF_ERROR(status);
  return owned;
}

}  // namespace kiln
