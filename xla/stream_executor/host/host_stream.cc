#include "xla/stream_executor/host/host_stream.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_set.h"
#include "absl/debugging/leak_check.h"
#include "absl/memory/memory.h"
#include "xla/base/fork_safe_mutex.h"

namespace kiln {
namespace {

using Work = absl::AnyInvocable<void() &&>;

// Shared by a stream, its thread and its events, any of which may be the last to go.
class Queue : public std::enable_shared_from_this<Queue> {
 public:
  absl::Status Push(Work work) {
    {
      const std::lock_guard lock(mutex_);
      if (!has_thread_ && !StartThread()) {
        return absl::ResourceExhaustedError("Cannot start a stream's thread");
      }
      waiting_.push_back(std::move(work));
      ++pushed_;
    }
    work_pushed_.notify_one();
    return absl::OkStatus();
  }

  int64_t pushed() const { return pushed_; }
  bool HasFinished(int64_t count) const { return finished_ >= count || is_abandoned_; }

  absl::Status AwaitFinished(int64_t count) {
    if (finished_ >= count) return absl::OkStatus();
    if (is_abandoned_) return absl::AbortedError("A stream's work was unfinished when the process forked");
    std::unique_lock lock(mutex_);
    if (!HasFinished(count) && pthread_equal(thread_, pthread_self())) {
      return absl::FailedPreconditionError("A stream's work cannot wait for itself");
    }
    work_finished_.wait(lock, [&] { return HasFinished(count); });
    return absl::OkStatus();
  }

  void Abandon() { is_abandoned_ = true; }  // In a forked child, which lacks its thread.

  // Lets the thread end once it runs out of work.
  void Close() {
    const std::lock_guard lock(mutex_);
    is_closed_ = true;
    work_pushed_.notify_one();
  }

 private:
  bool StartThread() {
    const auto serve = [](void* queue) -> void* {
      (*absl::WrapUnique(static_cast<std::shared_ptr<Queue>*>(queue)))->Serve();
      return nullptr;
    };
    auto self = std::make_unique<std::shared_ptr<Queue>>(shared_from_this());
    if (pthread_create(&thread_, nullptr, serve, self.get()) != 0) return false;
    self.release();
    pthread_detach(thread_);
    return has_thread_ = true;
  }

  void Serve() {
    pthread_setname_np(pthread_self(), "kiln stream");
    std::unique_lock lock(mutex_);
    while (true) {
      work_pushed_.wait(lock, [&] { return is_closed_ || !waiting_.empty(); });
      if (waiting_.empty()) return;
      Work work = std::move(waiting_.front());
      waiting_.pop_front();
      lock.unlock();
      std::exchange(work, nullptr)();
      lock.lock();
      ++finished_;
      work_finished_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable work_pushed_, work_finished_;
  std::deque<Work> waiting_;
  std::atomic<int64_t> pushed_ = 0, finished_ = 0;  // Written under the mutex.
  pthread_t thread_ = {};
  bool has_thread_ = false;
  bool is_closed_ = false;
  bool is_abandoned_ = false;
};

class HostEvent final : public Event {
 public:
  explicit HostEvent(std::shared_ptr<Queue> queue) : queue_(std::move(queue)), position_(queue_->pushed()) {}

  bool IsComplete() const override { return queue_->HasFinished(position_); }
  absl::Status Wait() const override { return queue_->AwaitFinished(position_); }

 private:
  const std::shared_ptr<Queue> queue_;
  const int64_t position_;
};

class HostStream final : public Stream {
 public:
  HostStream() {
    const std::lock_guard lock(All().mutex);
    All().streams.insert(this);
  }

  ~HostStream() override {
    Synchronize().IgnoreError();  // The stream's own work may destroy it; the rest then runs on without it.
    queue_->Close();
    const std::lock_guard lock(All().mutex);
    All().streams.erase(this);
  }

  absl::Status Enqueue(Work function) override { return queue_->Push(std::move(function)); }
  void OnCompletion(absl::AnyInvocable<void(absl::Status) &&> function) override {
    const auto shared = std::make_shared<decltype(function)>(std::move(function));
    const absl::Status status = Enqueue([shared] { std::exchange(*shared, nullptr)(absl::OkStatus()); });
    if (!status.ok()) std::move (*shared)(status);
  }

  absl::Status Copy(const void* from, void* to, int64_t size) override {
    return Enqueue([=] { std::copy_n(static_cast<const char*>(from), size, static_cast<char*>(to)); });
  }
  absl::Status Fill(void* to, uint8_t value, int64_t count) override {
    return Enqueue([=] { std::fill_n(static_cast<uint8_t*>(to), count, value); });
  }
  absl::Status FillWords(void* to, uint32_t value, int64_t count) override {
    return Enqueue([=] { std::fill_n(static_cast<uint32_t*>(to), count, value); });
  }

  absl::StatusOr<std::shared_ptr<Event>> Record() override { return std::make_shared<HostEvent>(queue_); }

  absl::Status WaitFor(std::shared_ptr<Event> event) override {
    if (event->IsComplete()) return absl::OkStatus();
    return Enqueue([event = std::move(event)] { event->Wait().IgnoreError(); });
  }

  bool IsIdle() const override { return queue_->HasFinished(queue_->pushed()); }
  absl::Status Synchronize() override { return queue_->AwaitFinished(queue_->pushed()); }

 private:
  struct Registry {
    Registry() { pthread_atfork(nullptr, nullptr, RestartAll); }
    ForkSafeMutex mutex;
    absl::flat_hash_set<HostStream*> streams;
  };

  static Registry& All() {
    static absl::NoDestructor<Registry> registry;
    return *registry;
  }

  // The old queues may be locked, and so are never destroyed.
  static void RestartAll() {
    for (HostStream* stream : All().streams) {
      stream->queue_->Abandon();
      absl::IgnoreLeak(new auto(std::exchange(stream->queue_, std::make_shared<Queue>())));
    }
  }

  std::shared_ptr<Queue> queue_ = std::make_shared<Queue>();
};

}  // namespace

std::unique_ptr<Stream> MakeHostStream() { return std::make_unique<HostStream>(); }

}  // namespace kiln
