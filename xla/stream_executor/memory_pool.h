// Device memory that is reused, because getting fresh memory costs more than many kernels do.
#pragma once

#include <cstdint>
#include <map>
#include <memory>

#include "absl/status/statusor.h"

namespace kiln {

class MemoryPool;

// Gives a block back to its pool.
struct MemoryReleaser {
  MemoryPool* pool = nullptr;
  int64_t size = 0;  // As the pool rounded it.
  void operator()(void* data) const;
};

// A block of a device's memory, aligned to 64 bytes on the host and 256 on a GPU. It converts to a
// std::shared_ptr<void>.
using DeviceMemory = std::unique_ptr<void, MemoryReleaser>;

// In bytes, after rounding up.
struct MemoryStats {
  int64_t in_use = 0;
  int64_t peak_in_use = 0;
  int64_t retained = 0;  // Free, and kept for reuse.
  int64_t largest_allocation = 0;
  int64_t allocation_count = 0;
  int64_t limit = 0;  // On in_use and retained together; 0 if there is none.
};

// A pool's account of what it has lent. Not thread-safe.
class MemoryLedger : public MemoryStats {
 public:
  void CountAllocation(int64_t size);
  void CountRelease(int64_t size);
  absl::Status Refuse(int64_t size) const;  // The error for a request that finds no room.

 private:
  std::map<int64_t, int64_t> large_blocks_;  // How many there are of each size.
};

// Where a pool gets its memory: the operating system or a driver. A pool calls it from one thread at a time.
class MemorySource {
 public:
  virtual ~MemorySource() = default;
  // For a source that grants more than it has: whether a pool that has `held` bytes can fill `size` more.
  virtual bool HasRoom(int64_t /*size*/, int64_t /*held*/) { return true; }
  virtual void* Allocate(int64_t size) = 0;  // Null if there is none left.
  virtual void Free(void* data, int64_t size) = 0;
};

// Thread-safe, and must outlive its blocks.
class MemoryPool {
 public:
  virtual ~MemoryPool() = default;

  // Never null, even for no bytes; RESOURCE_EXHAUSTED if there is no room. The contents are unspecified.
  virtual absl::StatusOr<DeviceMemory> Allocate(int64_t size) = 0;
  virtual MemoryStats stats() const = 0;

 protected:
  static constexpr int64_t kLargestSize = int64_t{1} << 48;

 private:
  friend struct MemoryReleaser;
  virtual void Release(void* data, int64_t size) = 0;
};

inline void MemoryReleaser::operator()(void* data) const { pool->Release(data, size); }

}  // namespace kiln
