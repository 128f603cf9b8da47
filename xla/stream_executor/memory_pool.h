// Device memory that is reused, because faulting in fresh pages costs more than many kernels do.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/status/statusor.h"

namespace kiln {

class MemoryPool;

// Gives a block back to its pool.
struct MemoryReleaser {
  MemoryPool* pool = nullptr;
  int64_t size = 0;
  void operator()(void* data) const;
};

// A block of a device's memory, aligned to 64 bytes. It converts to a std::shared_ptr<void>.
using DeviceMemory = std::unique_ptr<void, MemoryReleaser>;

// In bytes, after rounding up to size classes.
struct MemoryStats {
  int64_t in_use = 0;
  int64_t peak_in_use = 0;
  int64_t retained = 0;  // Free, and kept for reuse.
  int64_t largest_allocation = 0;
  int64_t allocation_count = 0;
};

// Where a pool gets its memory: the operating system or a driver.
class MemorySource {
 public:
  virtual ~MemorySource() = default;
  virtual void* Allocate(int64_t size) = 0;  // Null if there is none left.
  virtual void Free(void* data, int64_t size) = 0;
};

// Thread-safe, and must outlive its blocks.
class MemoryPool {
 public:
  MemoryPool(std::unique_ptr<MemorySource> source, int64_t retention_limit);
  ~MemoryPool();

  // Never null, even for no bytes; RESOURCE_EXHAUSTED if there is no room. The contents are unspecified.
  absl::StatusOr<DeviceMemory> Allocate(int64_t size);
  MemoryStats stats() const;
};

}  // namespace kiln
