// The GPUs that the backend compiles for.
#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "xla/codegen/target.h"

namespace kiln::gpu {

struct Architecture {
  enum class Vendor { kNvidia, kAmd, kEmulator };

  // "sm_90a", "gfx942", "emulator" or "emulator64".
  static std::optional<Architecture> Named(std::string_view name);
  absl::StatusOr<Target> CodeTarget() const;

  std::string name;
  Vendor vendor;
  int warp_size;
};

// Schedules plan for a large GPU, whatever the target: a smaller one then runs more blocks in turn.
inline constexpr int64_t kProcessors = 128;
inline constexpr int64_t kBusyThreads = kProcessors * 512;  // Enough to hide the latency of memory.
inline constexpr int64_t kWidestAccessBytes = 16;           // Also the alignment of every array.
// HIP, and CUDA before 12.1, give a kernel 4 KiB of arguments. A few are kept for other things than arrays.
inline constexpr int64_t kMaxKernelArrays = 500;
// Shared memory for a block's private arrays, and for its threads' partial results.
inline constexpr int64_t kPrivateBytes = 40 << 10;
inline constexpr int64_t kExchangeBytes = 8 << 10;

constexpr int64_t PowerOfTwoAbove(int64_t count) {
  return static_cast<int64_t>(std::bit_ceil<uint64_t>(count));
}

}  // namespace kiln::gpu
