// The work of the basic thunks, which native output does too.
#pragma once

#include <atomic>
#include <cstdint>

#include "xla/runtime/kernel_abi.h"

namespace kiln {

inline constexpr int64_t kBytesPerCopyTask = 128 << 10;

struct KernelTasks {
  KernelFunction function;
  int64_t count;
  int64_t scratch_size;  // Per thread.
  bool threaded;
};

// False if memory ran out.
[[nodiscard]] bool RunTasks(const KernelTasks& tasks, void* const* buffers,
                            const std::atomic<int32_t>* cancelled);

// On the pool if there are many. The two ranges are the same or do not overlap.
void CopyBytes(const void* from, void* to, int64_t size);

}  // namespace kiln
