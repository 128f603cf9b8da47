#include "xla/client/completion.h"

#include <mutex>
#include <utility>
#include <vector>

#include "absl/synchronization/notification.h"

namespace kiln::client {

struct Completion::State {
  absl::Notification finished;
  absl::Status status;  // Constant once finished.
  std::mutex mutex;     // Orders OnReady and Finish.
  std::vector<Callback> callbacks;
};

Completion Completion::Pending() {
  Completion completion;
  completion.state_ = std::make_shared<State>();
  return completion;
}

void Completion::Finish(absl::Status status) const {
  std::vector<Callback> callbacks;
  {
    const std::lock_guard lock(state_->mutex);
    if (IsReady()) return;
    state_->status = std::move(status);
    state_->finished.Notify();
    callbacks.swap(state_->callbacks);
  }
  for (Callback& callback : callbacks) std::move(callback)(state_->status);
}

bool Completion::IsReady() const { return state_ == nullptr || state_->finished.HasBeenNotified(); }

absl::Status Completion::Wait() const {
  if (state_ == nullptr) return absl::OkStatus();
  state_->finished.WaitForNotification();
  return state_->status;
}

void Completion::OnReady(Callback callback) const {
  if (state_ != nullptr) {
    const std::lock_guard lock(state_->mutex);
    if (!IsReady()) {
      state_->callbacks.push_back(std::move(callback));
      return;
    }
  }
  std::move(callback)(Wait());
}

}  // namespace kiln::client
