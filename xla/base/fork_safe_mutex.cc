#include "xla/base/fork_safe_mutex.h"

#include <pthread.h>

#include <algorithm>
#include <thread>
#include <vector>

namespace kiln {
namespace {

class Registry {
 public:
  static Registry& Get() {
    static Registry* const registry = [] {
      const auto unlock = [] { Get().UnlockFirst(Get().all_.size()); };
      pthread_atfork([] { Get().LockAll(); }, unlock, unlock);
      return new Registry;
    }();
    return *registry;
  }

  void Add(std::mutex* mutex) {
    const std::lock_guard lock(mutex_);
    all_.push_back(mutex);
  }

  void Remove(std::mutex* mutex) {
    const std::lock_guard lock(mutex_);
    std::erase(all_, mutex);
  }

 private:
  // Never waits while it holds one, so other threads may nest them in any order.
  void LockAll() {
    while (true) {
      mutex_.lock();
      const auto busy = std::ranges::find_if_not(all_, &std::mutex::try_lock);
      if (busy == all_.end()) return;
      UnlockFirst(busy - all_.begin());
      std::this_thread::yield();
    }
  }

  void UnlockFirst(size_t count) {
    for (size_t i = 0; i < count; ++i) all_[i]->unlock();
    mutex_.unlock();
  }

  std::mutex mutex_;
  std::vector<std::mutex*> all_;
};

}  // namespace

ForkSafeMutex::ForkSafeMutex() { Registry::Get().Add(this); }

ForkSafeMutex::~ForkSafeMutex() { Registry::Get().Remove(this); }

}  // namespace kiln
