// Ctrl-C for a host, such as Python, whose own handler only takes a note, which it cannot read until compiled
// code returns.
#pragma once

#include <pthread.h>

#include <atomic>
#include <cstdint>

#include "absl/status/status.h"

namespace kiln {

struct LoopSignal;

[[gnu::cold]] absl::Status RunCancelled();  // The error of a run that was cancelled, for whatever reason.

// Puts Kiln's handler of SIGINT in front of the current one, until someone sets another. It interrupts what
// `thread` runs. Does nothing if the signal has no handler, and so ends the process or is ignored.
void CatchInterrupts(pthread_t thread);

uint32_t InterruptCount();
uint32_t AwaitInterrupt(uint32_t count);  // Returns InterruptCount() once it differs from `count`.

// On the thread that is to be interrupted, Ctrl-C raises `cancelled` during this scope, and stops the loops
// of `gpu` until the end of it. The host's handler is then called again, in case a callback has read its
// note.
class InterruptScope {
 public:
  explicit InterruptScope(std::atomic<int32_t>& cancelled, LoopSignal* gpu = nullptr);
  ~InterruptScope();
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;

 private:
  friend struct Interrupts;

  std::atomic<int32_t>& cancelled_;
  LoopSignal* const gpu_;
  InterruptScope* outer_ = nullptr;
  bool is_listed_ = false;
  std::atomic<bool> was_interrupted_ = false;
};

}  // namespace kiln
