#include "xla/client/completion.h"

#include <atomic>
#include <list>
#include <mutex>
#include <utility>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/cleanup/cleanup.h"
#include "xla/base/fork_safe_mutex.h"

namespace kiln::client {
namespace {

// Orders OnReady and Finish. All completions share it, so that a forked child can finish any of them.
std::mutex& Mutex() {
  static absl::NoDestructor<ForkSafeMutex> mutex;
  return *mutex;
}

// Callbacks finish other completions, so a long chain of them would overflow the stack. Past some depth they
// wait for the outermost call instead.
void CallWithShallowStack(absl::AnyInvocable<void() &&> call) {
  constexpr int kMaxDepth = 64;
  thread_local int depth = 0;
  thread_local std::list<absl::AnyInvocable<void() &&>>* deferred = nullptr;
  if (depth == kMaxDepth) return deferred->push_back(std::move(call));
  const absl::Cleanup leave = [] { --depth; };
  if (depth++ > 0) return std::move(call)();
  std::list<absl::AnyInvocable<void() &&>> calls;  // Unlike a deque, it allocates nothing while empty.
  deferred = &calls;
  for (std::move(call)(); !calls.empty(); calls.pop_front()) std::move(calls.front())();
}

}  // namespace

struct Completion::State {
  std::atomic<int> is_finished = 0;  // Of the size that the system can wait on.
  absl::Status status;               // Constant once finished.
  std::vector<Callback> callbacks;
};

Completion Completion::Pending() {
  Completion completion;
  completion.state_ = std::make_shared<State>();
  return completion;
}

Completion Completion::Failed(absl::Status error) {
  Completion completion = Pending();
  completion.Finish(std::move(error));
  return completion;
}

void Completion::Finish(absl::Status status) const {
  const std::shared_ptr<State> state = state_;  // A waiter may destroy this object.
  std::vector<Callback> callbacks;
  {
    const std::lock_guard lock(Mutex());
    if (IsReady()) return;
    state->status = std::move(status);
    state->is_finished = 1;
    callbacks.swap(state->callbacks);
  }
  state->is_finished.notify_all();
  if (callbacks.empty()) return;
  CallWithShallowStack([state, callbacks = std::move(callbacks)]() mutable {
    for (Callback& callback : callbacks) std::move(callback)(state->status);
  });
}

bool Completion::IsReady() const { return state_ == nullptr || state_->is_finished != 0; }

absl::Status Completion::Wait() const {
  if (state_ == nullptr) return absl::OkStatus();
  state_->is_finished.wait(0);
  return state_->status;
}

void Completion::OnReady(Callback callback) const {
  if (!IsReady()) {
    const std::lock_guard lock(Mutex());
    if (!IsReady()) {
      state_->callbacks.push_back(std::move(callback));
      return;
    }
  }
  std::move(callback)(Wait());
}

}  // namespace kiln::client
