#include "xla/client/device.h"

#include <utility>

#include "absl/memory/memory.h"
#include "xla/base/status.h"
#include "xla/runtime/custom/registry.h"
#include "xla/runtime/platforms.h"
#include "xla/stream_executor/host/host_device.h"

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
  return device;
}

absl::StatusOr<std::unique_ptr<Device>> Device::CreateFor(std::string_view target) {
  KILN_ASSIGN_OR_RETURN(Platform* const platform, FindPlatform(PlatformOfTarget(target)));
  KILN_ASSIGN_OR_RETURN(kiln::Device* const processor, platform->GetDevice(0));
  return Create(*processor, 0);
}

Device::~Device() {
  queue_.Cancel();
  queue_.last().Wait().IgnoreError();
  std::unique_lock lock(mutex_);
  work_done_.wait(lock, [this] { return finished_ == started_; });
}

absl::StatusOr<std::shared_ptr<void>> Device::Allocate(int64_t size, Place place) {
  MemoryPool& pool = processor_.memory(place == Place::kHost ? MemorySpace::kPinned : MemorySpace::kDevice);
  absl::StatusOr<DeviceMemory> memory = pool.Allocate(size);
  for (bool may_free_more = is_gpu(); may_free_more && absl::IsResourceExhausted(memory.status());) {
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
    ++finished_;
    work_done_.notify_all();
  });
}

void Device::WaitForRoom(int64_t bytes) {
  const auto lacks_room = [&] {
    const MemoryStats stats = processor_.memory().stats();
    const std::lock_guard lock(mutex_);
    return started_ - finished_ >= kMaxUnfinished || (stats.limit > 0 && stats.in_use + bytes > stats.limit);
  };
  while (lacks_room() && WaitForAnyWork()) {
  }
}

bool Device::WaitForAnyWork() {
  std::unique_lock lock(mutex_);
  const int64_t finished = finished_;
  if (finished == started_) return false;
  work_done_.wait(lock, [&] { return finished_ > finished; });
  return true;
}

}  // namespace kiln::client
