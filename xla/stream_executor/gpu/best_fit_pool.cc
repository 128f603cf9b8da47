#include "xla/stream_executor/gpu/best_fit_pool.h"

#include <algorithm>
#include <iterator>

#include "xla/base/arithmetic.h"
#include "xla/base/out_of_memory.h"

namespace kiln {
namespace {

constexpr int64_t kAlignment = 256;
// Regions double in size between these two.
constexpr int64_t kSmallestRegion = 2 << 20, kLargestSpeculativeRegion = 1 << 30;

class DirectPool final : public MemoryPool {
 public:
  DirectPool(std::unique_ptr<MemorySource> source, int64_t limit) : source_(std::move(source)) {
    stats_.limit = limit;
  }

  absl::StatusOr<DeviceMemory> Allocate(int64_t size) override {
    if (size < 0 || size > kLargestSize) return OutOfMemory(size);
    size = std::max<int64_t>(size, 1);  // For no bytes CUDA fails, and HIP returns null.
    const std::lock_guard lock(mutex_);
    const bool has_room = stats_.limit == 0 || stats_.in_use + size <= stats_.limit;
    void* const data = has_room ? source_->Allocate(size) : nullptr;
    if (data == nullptr) return stats_.Refuse(size);
    stats_.CountAllocation(size);
    return DeviceMemory(data, {this, size});
  }

  MemoryStats stats() const override {
    const std::lock_guard lock(mutex_);
    return stats_;
  }

 private:
  void Release(void* data, int64_t size) override {
    const std::lock_guard lock(mutex_);
    source_->Free(data, size);
    stats_.CountRelease(size);
  }

  const std::unique_ptr<MemorySource> source_;
  mutable std::mutex mutex_;
  MemoryLedger stats_;
};

}  // namespace

BestFitPool::BestFitPool(std::unique_ptr<MemorySource> source, int64_t limit, bool preallocate)
    : source_(std::move(source)), next_region_size_(std::max(preallocate ? limit : 0, kSmallestRegion)) {
  stats_.limit = limit;
}

BestFitPool::~BestFitPool() { FreeUnusedRegions(); }

absl::StatusOr<DeviceMemory> BestFitPool::Allocate(int64_t size) {
  if (size < 0 || size > kLargestSize) return OutOfMemory(size);
  const int64_t rounded = RoundUp(std::max<int64_t>(size, 1), kAlignment);
  const std::lock_guard lock(mutex_);
  const auto best_gap = [&] { return gaps_by_size_.lower_bound({rounded, nullptr}); };
  if (best_gap() == gaps_by_size_.end()) {
    // Unused regions are all too small, and would pile up if requests kept growing. But a request that can
    // never fit must not cost the pool what it has preallocated.
    if (stats_.limit == 0 || stats_.in_use + rounded <= stats_.limit) FreeUnusedRegions();
    if (!Grow(rounded)) return stats_.Refuse(size);
  }
  const auto [gap_size, start] = *best_gap();
  RemoveGap(start, gap_size);
  if (gap_size > rounded) AddGap(start + rounded, gap_size - rounded);
  stats_.CountAllocation(rounded);
  return DeviceMemory(start, {this, rounded});
}

MemoryStats BestFitPool::stats() const {
  const std::lock_guard lock(mutex_);
  return stats_;
}

void BestFitPool::Release(void* data, int64_t size) {
  char* start = static_cast<char*>(data);
  char* end = start + size;
  const std::lock_guard lock(mutex_);
  stats_.CountRelease(size);
  // Regions may touch, but a block must lie within one.
  if (const auto next = gaps_.find(end); next != gaps_.end() && !regions_.contains(end)) {
    end += next->second;
    RemoveGap(next->first, next->second);
  }
  if (const auto next = gaps_.lower_bound(start); next != gaps_.begin() && !regions_.contains(start)) {
    if (const auto [previous, previous_size] = *std::prev(next); previous + previous_size == start) {
      RemoveGap(start = previous, previous_size);
    }
  }
  AddGap(start, end - start);
}

bool BestFitPool::Grow(int64_t size) {
  int64_t wanted = std::max(RoundUp(size, kSmallestRegion), next_region_size_);
  if (stats_.limit > 0) wanted = std::min(wanted, stats_.limit - stats_.in_use - stats_.retained);
  while (wanted >= size) {
    wanted -= wanted % kAlignment;
    if (char* const start = static_cast<char*>(source_->Allocate(wanted))) {
      regions_[start] = wanted;
      AddGap(start, wanted);
      next_region_size_ = std::min(2 * next_region_size_, kLargestSpeculativeRegion);
      return true;
    }
    if (wanted == size) break;
    wanted = std::max(wanted / 10 * 9, size);  // Other processes have some of the memory.
  }
  return false;
}

void BestFitPool::FreeUnusedRegions() {
  absl::erase_if(regions_, [this](const auto& region) {
    const auto [start, size] = region;
    if (!gaps_by_size_.contains({size, start})) return false;
    RemoveGap(start, size);
    source_->Free(start, size);
    return true;
  });
}

void BestFitPool::AddGap(char* start, int64_t size) {
  gaps_[start] = size;
  gaps_by_size_.emplace(size, start);
  stats_.retained += size;
}

void BestFitPool::RemoveGap(char* start, int64_t size) {
  gaps_.erase(start);
  gaps_by_size_.erase({size, start});
  stats_.retained -= size;
}

std::unique_ptr<MemoryPool> MakeDirectPool(std::unique_ptr<MemorySource> source, int64_t limit) {
  return std::make_unique<DirectPool>(std::move(source), limit);
}

}  // namespace kiln
