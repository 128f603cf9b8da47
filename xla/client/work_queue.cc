#include "xla/client/work_queue.h"

#include <pthread.h>

#include <algorithm>
#include <condition_variable>
#include <list>
#include <mutex>
#include <utility>
#include <vector>

#include "absl/debugging/leak_check.h"
#include "xla/base/fork_safe_mutex.h"
#include "xla/base/out_of_memory.h"
#include "xla/base/status.h"
#include "xla/runtime/interrupts.h"
#include "xla/stream_executor/host/host_stream.h"

namespace kiln::client {
namespace {

using Clock = WorkQueue::Clock;

constexpr std::chrono::seconds kPatienceAtFork{1};

struct Job {
  void Cancel() {
    for (RunContext& context : contexts) context.cancelled = 1;
  }

  const WorkQueue* queue;
  WorkQueue::Work work;
  std::vector<RunContext> contexts;
  Clock::duration patience;
  std::vector<Completion> earlier;
  Completion done = Completion::Pending();
  uint32_t interrupt_count = InterruptCount();
  Clock::time_point deadline = Clock::time_point::max();  // Set when it starts.
};

// The unfinished work of all queues. Its mutex guards the queues too.
class Jobs {
 public:
  static Jobs& Get() {
    static Jobs* const jobs = new Jobs;
    return *jobs;
  }

  void Run(std::list<Job>::iterator job) {
    for (const Completion& completion : job->earlier) completion.Wait().IgnoreError();
    std::unique_lock<std::mutex> lock(mutex);
    job->deadline = Clock::now() + job->patience;
    lock.unlock();
    absl::Status status = CatchingOutOfMemory([&] { return job->work(absl::MakeSpan(job->contexts)); });
    job->work = nullptr;
    job->done.Finish(std::move(status));
    lock.lock();
    all.erase(job);
    one_finished.notify_all();
  }

  ForkSafeMutex mutex;
  std::condition_variable one_finished;
  std::list<Job> all;

 private:
  Jobs() {
    pthread_atfork([] { Get().LetFinish(); }, nullptr, [] { Get().Abandon(); });
  }

  void LetFinish() {
    std::unique_lock<std::mutex> lock(mutex);
    one_finished.wait_for(lock, kPatienceAtFork, [&] { return all.empty(); });
  }

  // Threads that the child lacks were using the jobs and waiting on the condition, so neither is destroyed.
  void Abandon() {
    std::construct_at(&one_finished);
    if (all.empty()) return;
    for (const Job& job : *absl::IgnoreLeak(new std::list<Job>(std::exchange(all, {})))) {
      job.done.Finish(absl::AbortedError("This was still being computed when the process forked"));
    }
  }
};

}  // namespace

WorkQueue::WorkQueue() : thread_(MakeHostStream()) {}

WorkQueue::~WorkQueue() { Cancel(); }

absl::StatusOr<Completion> WorkQueue::Enqueue(absl::Span<WorkQueue* const> queues, Work work,
                                              Clock::duration patience) {
  std::list<Job> fresh;  // If it is refused, it ends outside the lock.
  fresh.push_back({queues[0], std::move(work), std::vector<RunContext>(queues.size()), patience});
  const auto job = fresh.begin();
  Jobs& jobs = Jobs::Get();
  const std::lock_guard lock(jobs.mutex);
  for (const WorkQueue* queue : queues) job->earlier.push_back(queue->last_);
  KILN_RETURN_IF_ERROR(queues[0]->thread_->Enqueue([job] { Jobs::Get().Run(job); }));
  for (WorkQueue* queue : queues) queue->last_ = job->done;
  jobs.all.splice(jobs.all.end(), fresh);
  return job->done;
}

Completion WorkQueue::last() const {
  const std::lock_guard lock(Jobs::Get().mutex);
  return last_;
}

void WorkQueue::WaitUntilShorterThan(int64_t count) {
  Jobs& jobs = Jobs::Get();
  const auto is_ahead = [this](const Job& job) { return job.queue == this && !job.done.IsReady(); };
  std::unique_lock<std::mutex> lock(jobs.mutex);
  jobs.one_finished.wait(lock, [&] { return std::ranges::count_if(jobs.all, is_ahead) < count; });
}

bool WorkQueue::WaitUntilIdle(Clock::time_point deadline) {
  Jobs& jobs = Jobs::Get();
  std::unique_lock<std::mutex> lock(jobs.mutex);
  return jobs.one_finished.wait_until(lock, deadline, [this] { return last_.IsReady(); });
}

void WorkQueue::Cancel() {
  Jobs& jobs = Jobs::Get();
  const std::lock_guard lock(jobs.mutex);
  for (Job& job : jobs.all) {
    if (job.queue == this) job.Cancel();
  }
}

bool WorkQueue::CancelIfOverdue() {
  Jobs& jobs = Jobs::Get();
  const std::lock_guard lock(jobs.mutex);
  const auto interrupts = [count = InterruptCount()](const Job& job) { return count - job.interrupt_count; };
  const bool is_overdue = std::ranges::any_of(jobs.all, [&](const Job& job) {
    return interrupts(job) > 1 || (interrupts(job) == 1 && Clock::now() >= job.deadline);
  });
  if (!is_overdue) return std::ranges::any_of(jobs.all, interrupts);
  for (Job& job : jobs.all) {
    if (interrupts(job) > 0) job.Cancel();
  }
  return false;
}

}  // namespace kiln::client
