// Queues of work on a device, and points in them.
#pragma once

#include <memory>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace kiln {

// Completes when the work that was on a stream at the time of Stream::Record is done.
class Event {
 public:
  virtual ~Event() = default;
  virtual bool IsComplete() const = 0;
  virtual absl::Status Wait() const = 0;  // Blocks the calling thread.
};

// Runs its work in order, apart from the threads that enqueue it. Thread-safe. Destruction waits for the
// work.
class Stream {
 public:
  virtual ~Stream() = default;

  // Runs `function` on the host, and destroys it, before any later work starts.
  virtual absl::Status Enqueue(absl::AnyInvocable<void() &&> function) = 0;
  virtual absl::StatusOr<std::shared_ptr<Event>> Record() = 0;
  virtual absl::Status WaitFor(std::shared_ptr<Event> event) = 0;  // Holds back later work, not the caller.

  virtual bool IsIdle() const = 0;         // All work enqueued so far is done.
  virtual absl::Status Synchronize() = 0;  // Blocks until it is. Not from the stream's own work.
};

}  // namespace kiln
