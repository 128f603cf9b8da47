// How precompiled routines share work among threads.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "xla/base/arithmetic.h"
#include "xla/base/thread_pool.h"

namespace kiln {

// Covers 0 ... count - 1 with calls of task(begin, end), on the pool if `threaded` and if there is enough to
// do: an item takes about as long as transforming `item_bytes` in cache.
inline void ForEachRange(int64_t count, int64_t item_bytes, bool threaded,
                         absl::FunctionRef<void(int64_t, int64_t)> task) {
  constexpr int64_t kLeastTaskBytes = 48 << 10, kTasksPerThread = 8;
  const int64_t threads = threaded ? ThreadCount() : 1;
  const int64_t tasks = std::min({count, count * item_bytes / kLeastTaskBytes, threads * kTasksPerThread});
  if (threads == 1 || tasks <= 1) return task(0, count);
  ParallelFor(tasks, [&](int64_t i) { task(count * i / tasks, count * (i + 1) / tasks); });
}

// The same for a task that can fail. True if every call was.
[[nodiscard]] inline bool TryEachRange(int64_t count, int64_t item_bytes, bool threaded,
                                       absl::FunctionRef<bool(int64_t, int64_t)> task) {
  std::atomic<bool> ok = true;
  ForEachRange(count, item_bytes, threaded, [&](int64_t begin, int64_t end) {
    if (!task(begin, end)) ok = false;
  });
  return ok;
}

// True if `count` equal items are better done in turn, each on the whole pool: one to a thread, they would
// leave over a quarter of it idle.
inline bool IsTooFewToShare(int64_t count) { return 4 * count < 3 * RoundUp(count, ThreadCount()); }

}  // namespace kiln
