// A driver's streams and events.
#pragma once

#include <memory>
#include <optional>

#include "xla/stream_executor/gpu/gpu_device.h"

namespace kiln {

class GpuStream final : public Stream {
 public:
  // `memory` is null for a stream that only captures.
  GpuStream(const GpuDevice& device, driver::Owned<driver::Queue> queue, SharedPool* memory);
  ~GpuStream() override;

  static driver::Queue* QueueOf(Stream& stream) { return static_cast<GpuStream&>(stream).queue_.get(); }

  absl::Status Enqueue(absl::AnyInvocable<void() &&> function) override;
  void OnCompletion(absl::AnyInvocable<void(absl::Status) &&> function) override;
  absl::Status Copy(const void* from, void* to, int64_t size) override;
  absl::Status Fill(void* to, uint8_t value, int64_t count) override;
  absl::Status FillWords(void* to, uint32_t value, int64_t count) override;
  absl::StatusOr<std::shared_ptr<Event>> Record() override;
  absl::Status WaitFor(std::shared_ptr<Event> event) override;
  bool IsIdle() const override;
  absl::Status Synchronize() override;
  absl::Status Launch(const Kernel& kernel, const LaunchDimensions& dimensions,
                      absl::Span<void* const> arguments) override;
  absl::Status Emulate(std::function<absl::Status()> routine) override;
  absl::StatusOr<std::shared_ptr<Event>> RecordTimed() override;
  absl::Status WaitForForeign(void* native_stream) override;
  MemoryPool* ordered_memory() override { return memory_ ? &*memory_ : nullptr; }
  void* native_handle() const override;

 private:
  const GpuDevice& device_;
  const driver::Driver& driver_;
  const driver::Owned<driver::Queue> queue_;
  const std::unique_ptr<Stream> helper_;  // A host thread that waits for events.
  std::optional<OrderedPool> memory_;
};

}  // namespace kiln
