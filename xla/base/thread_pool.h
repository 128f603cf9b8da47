// The process's one pool of worker threads.
#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"

namespace kiln {

// The threads that share a ParallelFor, the caller included. Respects affinity and cgroup quotas, unless
// KILN_NUM_THREADS gives the number.
int ThreadCount();

// Runs task(0) ... task(count - 1) and waits for them. The caller works too, and workers take on its
// floating-point state. Each thread starts on the same contiguous share in every call, so that it finds
// its data in its own cache, and then steals. May be nested, and called from many threads at once.
void ParallelFor(int64_t count, absl::FunctionRef<void(int64_t)> task);

}  // namespace kiln
