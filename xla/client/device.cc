#include "xla/client/device.h"

#include <utility>

#include "absl/log/check.h"
#include "absl/memory/memory.h"
#include "xla/base/status.h"
#include "xla/stream_executor/host/host_device.h"

namespace kiln::client {
namespace {

constexpr size_t kMaxQueued = 8;

}  // namespace

absl::StatusOr<std::unique_ptr<Device>> Device::Create(int ordinal) {
  KILN_ASSIGN_OR_RETURN(std::unique_ptr<Stream> stream, HostDevice().CreateStream());
  return absl::WrapUnique(new Device(ordinal, std::move(stream)));
}

Device::~Device() {
  const std::lock_guard lock(mutex_);
  for (RunContext& context : queued_) context.cancelled = 1;
}

MemoryPool& Device::memory() const { return HostDevice().memory(); }

Completion Device::Enqueue(Work work) {
  Completion done = Completion::Pending();
  const std::lock_guard lock(mutex_);
  CHECK_OK(
      stream_->Enqueue([this, &context = queued_.emplace_back(), work = std::move(work), done]() mutable {
        absl::Status status = work(context);
        work = nullptr;
        {
          const std::lock_guard lock(mutex_);
          queued_.pop_front();
        }
        work_done_.notify_all();
        done.Finish(std::move(status));
      }));
  return done;
}

void Device::WaitForRoom() {
  std::unique_lock lock(mutex_);
  work_done_.wait(lock, [this] { return queued_.size() < kMaxQueued; });
}

}  // namespace kiln::client
