// Device memory that is reused, because faulting in fresh pages costs more than many kernels do.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/status/statusor.h"

namespace kiln {

class MemoryPool;

// Gives a block back to its pool.
struct MemoryReleaser {
  MemoryPool* pool = nullptr;
  int size_class = 0;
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

// Hands out the most recently freed block of a size class, as the likeliest to be in cache. Keeps at most
// `retention_limit` free bytes, and fewer if the program has never used as many. Thread-safe, and must
// outlive its blocks.
class MemoryPool {
 public:
  MemoryPool(std::unique_ptr<MemorySource> source, int64_t retention_limit);
  ~MemoryPool();

  // Never null, even for no bytes; RESOURCE_EXHAUSTED if there is no room. The contents are unspecified.
  absl::StatusOr<DeviceMemory> Allocate(int64_t size);
  MemoryStats stats() const;

 private:
  friend struct MemoryReleaser;
  struct FreeBlock {
    void* data;
    int64_t time;  // The count of blocks freed before it.
  };

  void* Reuse(int size_class);
  void Release(void* data, int size_class);
  void CountAllocation(int64_t size);
  void TrimTo(int64_t retained);  // Returns the blocks that have been free for longest to the source.

  const std::unique_ptr<MemorySource> source_;
  const int64_t retention_limit_;
  mutable std::mutex mutex_;
  std::vector<std::deque<FreeBlock>> free_blocks_;  // By size class, oldest first.
  int64_t time_ = 0;
  MemoryStats stats_;
};

}  // namespace kiln
