#include "xla/stream_executor/gpu/gpu_stream.h"

#include <utility>

#include "absl/memory/memory.h"
#include "xla/base/status.h"
#include "xla/stream_executor/host/host_stream.h"

namespace kiln {
namespace {

class GpuEvent final : public Event {
 public:
  GpuEvent(const GpuDevice& device, driver::Marker* marker)
      : device_(device), marker_(marker, {&device, &device.driver().DestroyMarker}) {}

  static absl::StatusOr<std::shared_ptr<Event>> Record(const GpuDevice& device, driver::Queue* queue,
                                                       unsigned flags) {
    KILN_RETURN_IF_ERROR(device.MakeCurrent());
    driver::Marker* marker = nullptr;
    KILN_RETURN_IF_ERROR(device.driver().CreateMarker(&marker, flags));
    auto event = std::make_shared<GpuEvent>(device, marker);
    KILN_RETURN_IF_ERROR(device.driver().RecordMarker(marker, queue));
    return event;
  }

  // Null for an event of another platform.
  static driver::Marker* MarkerOf(const Event& event, const driver::Driver& driver) {
    const auto* const own = dynamic_cast<const GpuEvent*>(&event);
    return own != nullptr && &own->device_.driver() == &driver ? own->marker_.get() : nullptr;
  }

  bool IsComplete() const override {
    return !device_.MakeCurrent().ok() ||
           device_.driver().QueryMarker.function(marker_.get()) != driver::kNotReady;
  }

  absl::Status Wait() const override {
    KILN_RETURN_IF_ERROR(device_.MakeCurrent());
    return device_.driver().AwaitMarker(marker_.get());
  }

  absl::StatusOr<double> SecondsSince(const Event& start) const override {
    KILN_RETURN_IF_ERROR(start.Wait());
    KILN_RETURN_IF_ERROR(Wait());
    float milliseconds = 0;
    KILN_RETURN_IF_ERROR(
        device_.driver().GetMilliseconds(&milliseconds, MarkerOf(start, device_.driver()), marker_.get()));
    return milliseconds * 1e-3;
  }

 private:
  const GpuDevice& device_;
  const driver::Owned<driver::Marker> marker_;
};

}  // namespace

GpuStream::GpuStream(const GpuDevice& device, driver::Owned<driver::Queue> queue, SharedPool* memory)
    : device_(device), driver_(device.driver()), queue_(std::move(queue)), helper_(MakeHostStream()) {
  if (memory != nullptr) memory_.emplace(*memory, *this);
}

GpuStream::~GpuStream() {
  while (!helper_->IsIdle() && helper_->Synchronize().ok()) continue;  // Its functions may enqueue more.
  Synchronize().IgnoreError();
}

absl::Status GpuStream::Enqueue(absl::AnyInvocable<void() &&> function) {
  using Function = decltype(function);
  KILN_RETURN_IF_ERROR(device_.MakeCurrent());
  auto owned = std::make_unique<Function>(std::move(function));
  const auto call = [](void* data) { std::move (*absl::WrapUnique(static_cast<Function*>(data)))(); };
  KILN_RETURN_IF_ERROR(driver_.EnqueueHostFunction(queue_.get(), call, owned.get()));
  owned.release();
  return absl::OkStatus();
}

void GpuStream::OnCompletion(absl::AnyInvocable<void(absl::Status) &&> function) {
  absl::StatusOr<std::shared_ptr<Event>> event = Record();
  // The work may be running even so, and `function` may free its memory.
  const absl::Status outcome = event.ok() ? absl::OkStatus() : Synchronize();
  helper_->OnCompletion(
      [event = std::move(event), outcome, function = std::move(function)](const absl::Status&) mutable {
        std::move(function)(event.ok() ? (*event)->Wait() : outcome);
      });
}

absl::Status GpuStream::Copy(const void* from, void* to, int64_t size) {
  if (size == 0) return absl::OkStatus();
  KILN_RETURN_IF_ERROR(device_.MakeCurrent());
  return driver_.Copy(from, to, size, queue_.get());
}

absl::Status GpuStream::Fill(void* to, uint8_t value, int64_t count) {
  if (count == 0) return absl::OkStatus();
  KILN_RETURN_IF_ERROR(device_.MakeCurrent());
  return driver_.FillBytes(to, value, count, queue_.get());
}

absl::Status GpuStream::FillWords(void* to, uint32_t value, int64_t count) {
  if (count == 0) return absl::OkStatus();
  KILN_RETURN_IF_ERROR(device_.MakeCurrent());
  return driver_.FillWords(to, value, count, queue_.get());
}

absl::StatusOr<std::shared_ptr<Event>> GpuStream::Record() {
  return GpuEvent::Record(device_, queue_.get(), driver::kWithoutTiming);
}

absl::StatusOr<std::shared_ptr<Event>> GpuStream::RecordTimed() {
  return GpuEvent::Record(device_, queue_.get(), 0);
}

absl::Status GpuStream::WaitFor(std::shared_ptr<Event> event) {
  driver::Marker* const marker = GpuEvent::MarkerOf(*event, driver_);
  if (marker == nullptr)
    return event->Wait();  // A driver cannot wait for another's event, so the caller must.
  KILN_RETURN_IF_ERROR(device_.MakeCurrent());
  return driver_.EnqueueWait(queue_.get(), marker, 0);
}

absl::Status GpuStream::WaitForForeign(void* native_stream) {
  if (driver_.is_emulated()) return absl::OkStatus();
  KILN_ASSIGN_OR_RETURN(
      std::shared_ptr<Event> event,
      GpuEvent::Record(device_, static_cast<driver::Queue*>(native_stream), driver::kWithoutTiming));
  return WaitFor(std::move(event));
}

bool GpuStream::IsIdle() const {
  return !device_.MakeCurrent().ok() || driver_.QueryQueue.function(queue_.get()) != driver::kNotReady;
}

absl::Status GpuStream::Synchronize() {
  KILN_RETURN_IF_ERROR(device_.MakeCurrent());
  return driver_.AwaitQueue(queue_.get());
}

absl::Status GpuStream::Launch(const Kernel& kernel, const LaunchDimensions& dimensions,
                               absl::Span<void* const> arguments) {
  KILN_RETURN_IF_ERROR(device_.MakeCurrent());
  const PackedLaunch launch(kernel, dimensions, arguments);
  if (launch.has_clusters()) return driver_.LaunchInClusters(launch, queue_.get());
  const auto &blocks = dimensions.blocks, &threads = dimensions.threads;
  return driver_.Launch(launch.function, blocks[0], blocks[1], blocks[2], threads[0], threads[1], threads[2],
                        dimensions.shared_bytes, queue_.get(), launch.parameters, nullptr);
}

absl::Status GpuStream::Emulate(std::function<absl::Status()> routine) {
  KILN_RETURN_IF_ERROR(device_.MakeCurrent());
  return driver_.Emulate(std::move(routine), queue_.get());
}

void* GpuStream::native_handle() const {
  if (driver_.is_emulated()) return static_cast<Stream*>(const_cast<GpuStream*>(this));
  return queue_.get();
}

}  // namespace kiln
