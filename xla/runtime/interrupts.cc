#include "xla/runtime/interrupts.h"

#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <climits>

#include "xla/stream_executor/loop_signal.h"

namespace kiln {

// The handler may run on any thread, at any point, and so shares only atomics.
struct Interrupts {
  static void Handle(int number) {
    const int saved_errno = errno;
    ++active_handlers;
    for (InterruptScope* scope = innermost; scope != nullptr; scope = scope->outer_) {
      if (scope->was_interrupted_.exchange(true)) continue;
      scope->cancelled_ = 1;
      if (scope->gpu_ != nullptr) ++scope->gpu_->requests;
    }
    ++count;
    syscall(SYS_futex, &count, FUTEX_WAKE_PRIVATE, INT_MAX);
    host_handler.load()(number);
    --active_handlers;
    errno = saved_errno;
  }

  static inline std::atomic<pthread_t> thread = {};
  static inline std::atomic<void (*)(int)> host_handler = nullptr;
  static inline std::atomic<InterruptScope*> innermost = nullptr;
  static inline std::atomic<int> active_handlers = 0;
  static inline std::atomic<uint32_t> count = 0;
};

absl::Status RunCancelled() { return absl::CancelledError("The run was cancelled"); }

void CatchInterrupts(pthread_t thread) {
  // The thread that forks is the child's only one.
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] {
    if (!pthread_equal(Interrupts::thread.exchange(pthread_self()), pthread_self()))
      Interrupts::innermost = nullptr;
    Interrupts::active_handlers = 0;
  });
  struct sigaction action;
  sigaction(SIGINT, nullptr, &action);
  if ((action.sa_flags & SA_SIGINFO) != 0 || action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN ||
      action.sa_handler == Interrupts::Handle) {
    return;
  }
  Interrupts::thread = thread;
  Interrupts::host_handler = action.sa_handler;
  action.sa_handler = Interrupts::Handle;
  sigaction(SIGINT, &action, nullptr);
}

uint32_t InterruptCount() { return Interrupts::count; }

uint32_t AwaitInterrupt(uint32_t count) {
  while (Interrupts::count == count)
    syscall(SYS_futex, &Interrupts::count, FUTEX_WAIT_PRIVATE, count, nullptr);
  return Interrupts::count;
}

InterruptScope::InterruptScope(std::atomic<int32_t>& cancelled, LoopSignal* gpu)
    : cancelled_(cancelled), gpu_(gpu) {
  if (!pthread_equal(Interrupts::thread.load(std::memory_order_relaxed), pthread_self())) return;
  is_listed_ = true;
  outer_ = Interrupts::innermost.load(std::memory_order_relaxed);
  Interrupts::innermost.store(this, std::memory_order_release);
}

InterruptScope::~InterruptScope() {
  if (!is_listed_) return;
  Interrupts::innermost = outer_;
  while (Interrupts::active_handlers != 0) sched_yield();  // One on another thread may still see this scope.
  if (!was_interrupted_) return;
  if (gpu_ != nullptr) --gpu_->requests;
  Interrupts::host_handler.load()(SIGINT);
}

}  // namespace kiln
