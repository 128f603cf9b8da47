// Work that goes on behind its caller's back, in order.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "xla/client/completion.h"
#include "xla/runtime/run_context.h"
#include "xla/stream_executor/stream.h"

namespace kiln::client {

// Thread-safe. All queues share one order, that of the calls to Enqueue. So work may wait for any that was
// enqueued before it, on whatever queue, and cannot deadlock.
//
// A fork first waits a moment for all work to finish. In the child, whatever had not fails.
class WorkQueue {
 public:
  using Clock = std::chrono::steady_clock;
  using Work = absl::AnyInvocable<absl::Status(absl::Span<RunContext>)>;

  WorkQueue();
  ~WorkQueue();  // Cancels its work, and waits for it.

  // Runs `work` after the earlier work of all these queues, on the thread of the first, with a context for
  // each. It is destroyed before the completion finishes, so that a waiter finds its references gone. It is
  // overdue once it has run for longer than `patience`.
  static absl::StatusOr<Completion> Enqueue(absl::Span<WorkQueue* const> queues, Work work,
                                            Clock::duration patience = {});

  Completion last() const;                   // Of the latest work.
  void WaitUntilShorterThan(int64_t count);  // Counts the work that runs on this queue's thread.
  bool WaitUntilIdle(Clock::time_point deadline);
  void Cancel();  // Through the contexts of the work that is waiting or running.

  // Cancels all the work from before the latest Ctrl-C, if any of it is overdue or is from before two.
  // Returns whether some is left to go on.
  static bool CancelIfOverdue();

 private:
  Completion last_;
  std::unique_ptr<Stream> thread_;
};

}  // namespace kiln::client
