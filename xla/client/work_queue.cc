#include "xla/client/work_queue.h"

#include <mutex>
#include <utility>

#include "absl/log/check.h"
#include "xla/stream_executor/host/host_stream.h"

namespace kiln::client {
namespace {

constexpr size_t kMaxQueued = 8;

constinit std::mutex mutex;  // Of all queues.

}  // namespace

WorkQueue::WorkQueue() : thread_(MakeHostStream()) {}

WorkQueue::~WorkQueue() { Cancel(); }

Completion WorkQueue::Enqueue(absl::Span<WorkQueue* const> queues, Work work) {
  Completion done = Completion::Pending();
  WorkQueue& first = *queues.front();
  std::vector<Completion> earlier;
  const std::lock_guard lock(mutex);
  for (WorkQueue* queue : queues) earlier.push_back(std::exchange(queue->last_, done));
  const auto contexts = absl::MakeSpan(first.contexts_.emplace_back(queues.size()));
  CHECK_OK(first.thread_->Enqueue(
      [&first, contexts, earlier = std::move(earlier), work = std::move(work), done]() mutable {
        for (const Completion& completion : earlier) completion.Wait().IgnoreError();
        absl::Status status = work(contexts);
        work = nullptr;
        {
          const std::lock_guard lock(mutex);
          first.contexts_.pop_front();
        }
        first.work_done_.notify_all();
        done.Finish(std::move(status));
      }));
  return done;
}

Completion WorkQueue::last() const {
  const std::lock_guard lock(mutex);
  return last_;
}

void WorkQueue::WaitForRoom() {
  std::unique_lock lock(mutex);
  work_done_.wait(lock, [this] { return contexts_.size() < kMaxQueued; });
}

void WorkQueue::Cancel() {
  const std::lock_guard lock(mutex);
  for (std::vector<RunContext>& contexts : contexts_) {
    for (RunContext& context : contexts) context.cancelled = 1;
  }
}

}  // namespace kiln::client
