// Functions that run on a GPU.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"

namespace kiln {

// What the compiler of a kernel settled on.
struct KernelMetadata {
  int registers_per_thread = 0;
  int static_shared_bytes = 0;
  int local_bytes_per_thread = 0;  // Stack and spilled registers.
  int max_threads_per_block = 0;   // Given its registers and launch bounds.
};

struct LaunchDimensions {
  using Extents = std::array<uint32_t, 3>;

  static LaunchDimensions Linear(uint32_t blocks, uint32_t threads, uint32_t shared_bytes = 0) {
    return {.blocks = {blocks, 1, 1}, .threads = {threads, 1, 1}, .shared_bytes = shared_bytes};
  }

  Extents blocks = {1, 1, 1};
  Extents threads = {1, 1, 1};  // Per block.
  Extents cluster = {1, 1, 1};  // In blocks. Each extent divides that of `blocks`.
  uint32_t shared_bytes = 0;    // Dynamic, up to all that the device has beside the kernel's static memory.
  bool operator==(const LaunchDimensions&) const = default;
};

// Keeps its module loaded, and so must outlive its launches.
class Kernel {
 public:
  virtual ~Kernel() = default;

  virtual std::string_view name() const = 0;
  virtual const KernelMetadata& metadata() const = 0;
  // How many such blocks a multiprocessor holds at once. Asks the driver, so it is for loading and tuning.
  virtual absl::StatusOr<int> Occupancy(int threads_per_block, int shared_bytes) const = 0;
};

}  // namespace kiln
