#include "xla/client/interrupt_watcher.h"

#include <pthread.h>

#include <atomic>
#include <cstdint>
#include <mutex>
#include <thread>

#include "absl/container/flat_hash_map.h"
#include "xla/base/fork_safe_mutex.h"
#include "xla/client/device.h"
#include "xla/client/work_queue.h"
#include "xla/runtime/interrupts.h"

namespace kiln::client {
namespace {

class Watcher {
 public:
  static Watcher& Get() {
    static Watcher* const watcher = new Watcher;
    return *watcher;
  }

  void Start() {
    if (is_running_.load(std::memory_order_relaxed) || is_running_.exchange(true)) return;
    interrupt_count_ = InterruptCount();
    const auto watch = [](void*) -> void* { Get().Watch(); };
    if (pthread_t thread; pthread_create(&thread, nullptr, watch, nullptr) == 0) {
      pthread_detach(thread);
    } else {
      is_running_ = false;
    }
  }

  void Add(Device& gpu) {
    const std::lock_guard lock(mutex_);
    gpus_[&gpu] = {};
  }

  void Remove(Device& gpu) {
    const std::lock_guard lock(mutex_);
    gpus_.erase(&gpu);
  }

 private:
  Watcher() {
    pthread_atfork(nullptr, nullptr, [] { Get().is_running_ = false; });
  }

  [[noreturn]] void Watch() {
    pthread_setname_np(pthread_self(), "kiln watcher");
    while (true) {
      interrupt_count_ = AwaitInterrupt(interrupt_count_);
      NoteWorkOfGpus();
      for (bool is_pending = true; is_pending && InterruptCount() == interrupt_count_;) {
        std::this_thread::sleep_for(kGraceAfterInterrupt);
        is_pending = WorkQueue::CancelIfOverdue();
        is_pending |= CancelStuckGpus();
      }
    }
  }

  void NoteWorkOfGpus() {
    const std::lock_guard lock(mutex_);
    for (auto& [gpu, noted] : gpus_) noted = gpu->work();
  }

  // The host does not know how long a GPU's runs take, so one that finishes nothing counts as stuck. Returns
  // whether work from before the interrupt is left to go on.
  bool CancelStuckGpus() {
    const std::lock_guard lock(mutex_);
    bool is_pending = false;
    for (auto& [gpu, noted] : gpus_) {
      const int64_t finished = gpu->work().finished;
      if (finished >= noted.started) continue;
      if (finished == noted.finished) {
        gpu->StopLoops();
        noted = {};
      } else {
        noted.finished = finished;
        is_pending = true;
      }
    }
    return is_pending;
  }

  std::atomic<bool> is_running_ = false;
  uint32_t interrupt_count_ = 0;
  ForkSafeMutex mutex_;
  absl::flat_hash_map<Device*, Device::WorkCounts> gpus_;
};

}  // namespace

void StartInterruptWatcher() { Watcher::Get().Start(); }
void WatchGpu(Device& gpu) { Watcher::Get().Add(gpu); }
void StopWatchingGpu(Device& gpu) { Watcher::Get().Remove(gpu); }

}  // namespace kiln::client
