// Work that goes on behind its caller's back, in order.
#pragma once

#include <condition_variable>
#include <deque>
#include <memory>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/types/span.h"
#include "xla/client/completion.h"
#include "xla/runtime/run_context.h"
#include "xla/stream_executor/stream.h"

namespace kiln::client {

// Thread-safe. All queues share one order, that of the calls to Enqueue. So work may wait for any that was
// enqueued before it, on whatever queue, and cannot deadlock.
class WorkQueue {
 public:
  using Work = absl::AnyInvocable<absl::Status(absl::Span<RunContext>)>;

  WorkQueue();
  ~WorkQueue();  // Cancels its work, and waits for it.

  // Runs `work` after the earlier work of all these queues, on the thread of the first, with a context for
  // each. It is destroyed before the completion finishes, so that a waiter finds its references gone.
  static Completion Enqueue(absl::Span<WorkQueue* const> queues, Work work);

  Completion last() const;  // Of the latest work.
  // Blocks while the queue is long. Queued runs already hold their results' memory, so a caller must not get
  // far ahead.
  void WaitForRoom();
  void Cancel();  // Through the contexts of the work that is waiting or running.

 private:
  Completion last_;
  std::condition_variable work_done_;
  std::deque<std::vector<RunContext>> contexts_;  // Of the running work first.
  std::unique_ptr<Stream> thread_;
};

}  // namespace kiln::client
