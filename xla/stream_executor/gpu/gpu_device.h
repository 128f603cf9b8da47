// A GPU of any vendor, or the emulated one, over its driver.
#pragma once

#include <memory>
#include <mutex>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "xla/stream_executor/gpu/driver.h"
#include "xla/stream_executor/gpu/gpu_kernel.h"
#include "xla/stream_executor/gpu/ordered_pool.h"
#include "xla/stream_executor/loop_signal.h"
#include "xla/stream_executor/platform.h"
#include "xla/stream_executor/weak_cache.h"

namespace kiln {

// The driver must outlive it, and it must outlive all that it makes.
class GpuDevice final : public Device {
 public:
  static absl::StatusOr<std::unique_ptr<GpuDevice>> Open(const driver::Driver& driver, int ordinal,
                                                         const MemoryOptions& options);

  std::string_view platform() const override { return driver_.platform(); }
  const DeviceDescription& description() const override { return gpu_.description; }
  MemoryPool& memory(MemorySpace space = MemorySpace::kDevice) override;
  absl::StatusOr<std::unique_ptr<Stream>> CreateStream(
      StreamPriority priority = StreamPriority::kNormal) override;
  absl::Status MakeCurrent() const override { return driver_.MakeCurrent(gpu_); }
  absl::StatusOr<std::shared_ptr<const Kernel>> LoadKernel(std::string_view image,
                                                           std::string_view name) override;
  absl::StatusOr<std::unique_ptr<CommandBuffer>> CreateCommandBuffer() override;
  LoopSignal* loop_signal() const override { return static_cast<LoopSignal*>(loop_signal_.get()); }
  absl::StatusOr<bool> EnablePeerAccess(Device& peer) override;

  const driver::Driver& driver() const { return driver_; }

  // A new graph of what `enqueue` puts on the stream that it is given.
  absl::StatusOr<driver::Owned<driver::Graph>> Capture(absl::FunctionRef<absl::Status(Stream&)> enqueue);

 private:
  GpuDevice(const driver::Driver& driver, driver::Gpu gpu, const MemoryOptions& options);
  absl::StatusOr<driver::Owned<driver::Queue>> CreateQueue(StreamPriority priority);

  const driver::Driver& driver_;
  const driver::Gpu gpu_;
  SharedPool memory_;
  const std::unique_ptr<MemoryPool> pinned_memory_, unified_memory_, collective_memory_;
  driver::Owned<void> loop_signal_;
  WeakCache<GpuModule> modules_;
  // Capturing on a stream that runs work would also capture what other threads enqueue there.
  std::mutex capture_mutex_;
  std::unique_ptr<Stream> capture_stream_;
};

}  // namespace kiln
