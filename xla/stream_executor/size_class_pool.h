// A pool for main memory, where rounding a size up costs only untouched pages.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <vector>

#include "xla/base/fork_safe_mutex.h"
#include "xla/stream_executor/memory_pool.h"

namespace kiln {

// Hands out the most recently freed block of a size class, as the likeliest to be in cache. Keeps at most
// `retention_limit` free bytes, and fewer if the program has never used as many.
class SizeClassPool final : public MemoryPool {
 public:
  SizeClassPool(std::unique_ptr<MemorySource> source, int64_t retention_limit);
  ~SizeClassPool() override;

  absl::StatusOr<DeviceMemory> Allocate(int64_t size) override;
  MemoryStats stats() const override;

 private:
  struct FreeBlock {
    void* data;
    int64_t time;  // The count of blocks freed before it.
  };

  void* Reuse(int size_class);
  void Release(void* data, int64_t size) override;
  void TrimTo(int64_t retained);  // Returns the blocks that have been free for longest to the source.

  const std::unique_ptr<MemorySource> source_;
  const int64_t retention_limit_;
  mutable ForkSafeMutex mutex_;
  std::vector<std::deque<FreeBlock>> free_blocks_;  // By size class, oldest first.
  int64_t time_ = 0;
  int64_t lent_ = 0, most_lent_ = 0;  // In bytes, with each block at the size of its class.
  MemoryLedger stats_;
};

}  // namespace kiln
