#include "xla/client/device.h"

#include <algorithm>
#include <utility>

#include "absl/memory/memory.h"
#include "xla/base/status.h"
#include "xla/client/interrupt_watcher.h"
#include "xla/runtime/interrupts.h"
#include "xla/runtime/platforms.h"
#include "xla/stream_executor/host/host_device.h"
#include "xla/stream_executor/loop_signal.h"

namespace kiln::client {
namespace {

// Enough runs and copies to keep a GPU busy through a pause of the host's.
constexpr int64_t kMaxUnfinished = 64;

}  // namespace

absl::StatusOr<std::unique_ptr<Device>> Device::Create(int ordinal) { return Create(HostDevice(), ordinal); }

absl::StatusOr<std::unique_ptr<Device>> Device::Create(kiln::Device& processor, int ordinal) {
  auto device = absl::WrapUnique(new Device(processor, ordinal));
  if (processor.is_host()) return device;
  KILN_ASSIGN_OR_RETURN(device->streams_.compute, processor.CreateStream());
  KILN_ASSIGN_OR_RETURN(device->streams_.upload, processor.CreateStream());
  KILN_ASSIGN_OR_RETURN(device->streams_.download, processor.CreateStream());
  WatchGpu(*device);
  return device;
}

absl::StatusOr<std::unique_ptr<Device>> Device::CreateFor(std::string_view target) {
  KILN_ASSIGN_OR_RETURN(kiln::Device* const processor, OpenDevice(PlatformFor(target), 0));
  return Create(*processor, 0);
}

Device::~Device() {
  if (is_gpu()) StopWatchingGpu(*this);
  Cancel();
  queue_.last().Wait().IgnoreError();
  std::unique_lock lock(mutex_);
  work_done_.wait(lock, [this] { return finished_ == started_; });
}

absl::StatusOr<std::shared_ptr<void>> Device::Allocate(int64_t size, Place place) {
  MemoryPool& pool = processor_.memory(place == Place::kHost ? MemorySpace::kPinned : MemorySpace::kDevice);
  absl::StatusOr<DeviceMemory> memory = pool.Allocate(size);
  for (bool may_free_more = true; may_free_more && absl::IsResourceExhausted(memory.status());) {
    if (!is_gpu() && size <= processor_.description().memory_bytes) queue_.last().Wait().IgnoreError();
    may_free_more = WaitForAnyWork();
    memory = pool.Allocate(size);
  }
  return memory;
}

void Device::Track(const Completion& done) {
  {
    const std::lock_guard lock(mutex_);
    ++started_;
  }
  done.OnReady([this](const absl::Status&) {
    const std::lock_guard lock(mutex_);
    if (++finished_ == loops_stop_until_) {
      loops_stop_until_ = 0;
      --processor_.loop_signal()->requests;
    }
    work_done_.notify_all();
  });
}

// A run's results are allocated when it is called and its arena when it is issued. So getting ahead must
// leave room for the arenas of earlier runs, and a margin for rounding and fragmentation.
void Device::WaitForRoom(int64_t result_bytes, int64_t arena_bytes) {
  const auto lacks_room = [&] {
    const MemoryStats stats = processor_.memory().stats();
    const std::lock_guard lock(mutex_);
    largest_arena_ = std::max(started_ == finished_ ? 0 : largest_arena_, arena_bytes);
    const int64_t needed = stats.in_use + result_bytes + largest_arena_;
    if (started_ == finished_) interrupts_when_idle_ = InterruptCount();
    if (interrupts_when_idle_ != InterruptCount()) return true;
    return started_ - finished_ >= kMaxUnfinished || (stats.limit > 0 && needed > stats.limit / 8 * 7);
  };
  while (lacks_room() && WaitForAnyWork()) {
  }
}

Device::WorkCounts Device::work() const {
  const std::lock_guard lock(mutex_);
  return {started_, finished_};
}

void Device::StopLoops() {
  const std::lock_guard lock(mutex_);
  if (finished_ == started_) return;
  if (std::exchange(loops_stop_until_, started_) == 0) ++processor_.loop_signal()->requests;
}

void Device::Cancel() {
  queue_.Cancel();
  StopLoops();
}

bool Device::WaitUntilIdle(std::chrono::steady_clock::time_point deadline) {
  if (!queue_.WaitUntilIdle(deadline)) return false;
  std::unique_lock lock(mutex_);
  return work_done_.wait_until(lock, deadline, [this] { return finished_ == started_; });
}

bool Device::WaitForAnyWork() {
  std::unique_lock lock(mutex_);
  const int64_t finished = finished_;
  if (finished == started_) return false;
  work_done_.wait(lock, [&] { return finished_ > finished; });
  return true;
}

}  // namespace kiln::client
