// Pools for memory that is scarce, and slow to get from a driver.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "xla/stream_executor/memory_pool.h"

namespace kiln {

// Cuts blocks from large regions: each from the smallest gap that fits, and of those the lowest, so that a
// loop's buffers keep coming back to the same addresses. Neighbouring gaps merge.
class BestFitPool final : public MemoryPool {
 public:
  // Takes at most `limit` bytes from the source, or any amount if that is 0. With `preallocate`, the first
  // allocation takes them all, or as many as the source has.
  BestFitPool(std::unique_ptr<MemorySource> source, int64_t limit, bool preallocate);
  ~BestFitPool() override;

  absl::StatusOr<DeviceMemory> Allocate(int64_t size) override;
  MemoryStats stats() const override;

 private:
  void Release(void* data, int64_t size) override;
  bool Grow(int64_t size);
  void FreeUnusedRegions();
  void AddGap(char* start, int64_t size);
  void RemoveGap(char* start, int64_t size);

  const std::unique_ptr<MemorySource> source_;
  mutable std::mutex mutex_;
  int64_t next_region_size_;
  absl::flat_hash_map<char*, int64_t> regions_;
  std::map<char*, int64_t> gaps_;
  std::set<std::pair<int64_t, char*>> gaps_by_size_;
  MemoryLedger stats_;
};

// Takes each block from the source, and gives it straight back.
std::unique_ptr<MemoryPool> MakeDirectPool(std::unique_ptr<MemorySource> source, int64_t limit);

}  // namespace kiln
