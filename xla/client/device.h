// Where buffers live and programs run. Several of these can share the host's memory and cores.
#pragma once

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "xla/client/completion.h"
#include "xla/runtime/run_context.h"
#include "xla/stream_executor/memory_pool.h"
#include "xla/stream_executor/stream.h"

namespace kiln::client {

// Thread-safe, and must outlive its buffers.
class Device {
 public:
  using Work = absl::AnyInvocable<absl::Status(RunContext&)>;

  static absl::StatusOr<std::unique_ptr<Device>> Create(int ordinal = 0);
  ~Device();  // Cancels the work that is still queued or running.

  int ordinal() const { return ordinal_; }
  MemoryPool& memory() const;

  // Runs `work` on the device's stream, after all that was enqueued before. It is destroyed before the
  // completion finishes, so that a waiter finds its references gone.
  Completion Enqueue(Work work);
  // Blocks while the queue is long. Queued runs already hold their results' memory, so a caller must not get
  // far ahead.
  void WaitForRoom();

 private:
  Device(int ordinal, std::unique_ptr<Stream> stream) : ordinal_(ordinal), stream_(std::move(stream)) {}

  const int ordinal_;
  std::mutex mutex_;
  std::condition_variable work_done_;
  std::deque<RunContext> queued_;  // Of the running work first.
  std::unique_ptr<Stream> stream_;
};

}  // namespace kiln::client
