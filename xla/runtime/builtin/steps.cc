#include "xla/runtime/builtin/steps.h"

#include <algorithm>
#include <cstring>

#include "xla/base/arithmetic.h"
#include "xla/base/thread_pool.h"
#include "xla/runtime/scratch.h"

namespace kiln {

bool RunTasks(const KernelTasks& tasks, void* const* buffers, const std::atomic<int32_t>* cancelled) {
  std::atomic<bool> out_of_memory = false;
  const auto run_task = [&tasks, buffers, cancelled, &out_of_memory](int64_t task) {
    if (cancelled->load(std::memory_order_relaxed) != 0) return;
    if (tasks.scratch_size == 0) return tasks.function(buffers, task, nullptr, cancelled);
    const Scratch scratch(tasks.scratch_size);
    if (scratch.data() == nullptr) return out_of_memory.store(true);
    tasks.function(buffers, task, scratch.data(), cancelled);
  };
  if (tasks.threaded) {
    ParallelFor(tasks.count, run_task);
  } else {
    for (int64_t task = 0; task < tasks.count; ++task) run_task(task);
  }
  return !out_of_memory;
}

void CopyBytes(const void* from, void* to, int64_t size) {
  if (from == to || size == 0) return;
  if (size <= kBytesPerCopyTask) {
    std::memcpy(to, from, size);
    return;
  }
  ParallelFor(CeilDivide(size, kBytesPerCopyTask), [=](int64_t task) {
    const int64_t offset = task * kBytesPerCopyTask;
    std::memcpy(static_cast<char*>(to) + offset, static_cast<const char*>(from) + offset,
                std::min(kBytesPerCopyTask, size - offset));
  });
}

}  // namespace kiln
