// Queues of work on a device, and points in them.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace kiln {

class Kernel;
class MemoryPool;
struct LaunchDimensions;

// Completes when the work that was on a stream at the time of Stream::Record is done, or has failed.
class Event {
 public:
  virtual ~Event() = default;
  virtual bool IsComplete() const = 0;
  virtual absl::Status Wait() const = 0;  // Blocks the calling thread. Returns the fault of a GPU's work.

  // Waits for this event. Both came from RecordTimed, on one device.
  virtual absl::StatusOr<double> SecondsSince(const Event& start) const;
};

// Runs its work in order, apart from the threads that enqueue it. The memory that work uses must stay valid
// until it is done. Thread-safe. Destruction waits for the work.
class Stream {
 public:
  virtual ~Stream() = default;

  // Runs `function` on the host, and destroys it, before any later work starts. On a GPU it must not use
  // any device, not even to drop an event or memory, and it does not run after a fault.
  virtual absl::Status Enqueue(absl::AnyInvocable<void() &&> function) = 0;
  // Calls `function` once, with the outcome of the work enqueued so far, and in the order of these calls. It
  // may use devices. On a GPU it does not hold back later work.
  virtual void OnCompletion(absl::AnyInvocable<void(absl::Status) &&> function) = 0;

  // Each end may be in the memory of the host or of any device of the platform. The ranges do not overlap.
  // A GPU copies host memory that is not pinned more slowly, and may block the caller meanwhile.
  virtual absl::Status Copy(const void* from, void* to, int64_t size) = 0;
  virtual absl::Status Fill(void* to, uint8_t value, int64_t count) = 0;
  virtual absl::Status FillWords(void* to, uint32_t value, int64_t count) = 0;

  virtual absl::StatusOr<std::shared_ptr<Event>> Record() = 0;
  virtual absl::Status WaitFor(std::shared_ptr<Event> event) = 0;  // Holds back later work, not the caller.

  virtual bool IsIdle() const = 0;         // All work enqueued so far is done.
  virtual absl::Status Synchronize() = 0;  // Blocks until it is. Not from the stream's own work.

  // The rest is for GPUs, the emulated one included.

  // Each argument is an address, or a scalar in the low bytes of one.
  virtual absl::Status Launch(const Kernel& kernel, const LaunchDimensions& dimensions,
                              absl::Span<void* const> arguments);
  // On the emulator only: enqueues host code that stands for a library's kernels. It may be captured, and
  // then runs at each replay. Its error is a fault of the stream.
  virtual absl::Status Emulate(std::function<absl::Status()> routine);
  virtual absl::StatusOr<std::shared_ptr<Event>> RecordTimed();
  // Holds back later work until what is now on another library's stream of this device is done.
  virtual absl::Status WaitForForeign(void* /*native_stream*/) { return absl::OkStatus(); }

  // Device memory for this stream's work alone, which may be dropped as soon as that work is enqueued. Null
  // on the host, and while capturing.
  virtual MemoryPool* ordered_memory() { return nullptr; }
  virtual void* native_handle() const { return nullptr; }  // A CUstream or hipStream_t.
};

}  // namespace kiln
