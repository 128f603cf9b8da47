// The devices of one kind. FindPlatform in runtime/platforms.h finds them by name.
#pragma once

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "xla/stream_executor/device.h"

namespace kiln {

// How a GPU's memory is pooled: JAX's XLA_PYTHON_CLIENT_ settings.
struct MemoryOptions {
  bool is_pooled = true;     // Otherwise each block comes from the driver and goes straight back.
  bool preallocate = false;  // The first allocation takes the pool's whole limit from the driver.
  // The pool's limit, as a share of the device's memory. Above 1, the pool is of unified memory.
  double fraction = 1;
  int64_t collective_bytes = 0;  // The limit of collective memory, taken at once. With 0 it grows on demand.

  // Takes JAX's names. "platform" turns the pool off; "default", "bfc", "cuda_async" and "vmm" mean the pool.
  absl::Status SetAllocator(std::string_view kind);
};

// Thread-safe, and never destroyed. Nor are its devices.
class Platform {
 public:
  virtual ~Platform() = default;

  virtual int device_count() const = 0;  // At least 1. The emulator has more than anyone needs.
  // The first call for a device opens it, and only that call's options count.
  virtual absl::StatusOr<Device*> GetDevice(int ordinal, const MemoryOptions& options = {}) = 0;
  // Of the device whose memory another library allocated at `address`.
  virtual absl::StatusOr<int> OrdinalOf(const void* /*address*/) { return 0; }
};

}  // namespace kiln
