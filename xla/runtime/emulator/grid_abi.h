// The contract between kernels compiled for the emulator and the engine that runs them.
#pragma once

#include <cstdint>
#include <string_view>

namespace kiln {

// The most that one lane brings to a meeting of its warp.
inline constexpr int64_t kEmulatedLaneBytes = 64;

// One GPU thread, as its kernel sees it.
struct EmulatedThread {
  int32_t block, thread;
  char* shared_memory;
  void (*barrier)(EmulatedThread*);
  // Waits for every lane of the warp. Returns what they brought, kEmulatedLaneBytes apart.
  const char* (*meet_warp)(EmulatedThread*, const void* data, int64_t size);
  void (*note_shared_access)(EmulatedThread*, const char* address, int64_t size, int64_t is_write);
  // The warp's matrix instruction, in NVIDIA's layouts if it has 32 lanes and in AMD's if 64. `factors` holds
  // the lane's share of A and then of B, and `sums` its four elements of C.
  void (*multiply_matrices)(EmulatedThread*, const float* factors, int64_t depth, float* sums);
  // Asynchronous copies of up to 16 bytes, which reach shared memory only when the thread awaits them.
  void (*start_copy)(EmulatedThread*, char* destination, const void* data, int64_t size);
  void (*await_copies)(EmulatedThread*);
  // Of an access that is misaligned or outside its array, which is an argument or, if -1, in shared memory.
  // The kernel then returns.
  void (*report_fault)(EmulatedThread*, int64_t argument, int64_t offset, int64_t size, int64_t array_size);
};

// Runs one thread.
using EmulatedFunction = void (*)(void* const* arguments, EmulatedThread*);

// Stands under the kernel's name with this suffix, and is followed by each argument's size in bytes.
struct EmulatedDescription {
  int64_t warp_size;
  int64_t threads_meet;  // At a barrier or in their warp, so each needs a stack of its own.
  int64_t argument_count;
};
inline constexpr std::string_view kEmulatedDescriptionSuffix = "_description";

}  // namespace kiln
