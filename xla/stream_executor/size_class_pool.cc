#include "xla/stream_executor/size_class_pool.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace kiln {
namespace {

// Sizes count units. Classes step by one unit up to eight, and then four times a doubling.
constexpr int64_t kUnit = 64;
// The pool may hold half as much again as was ever in use at once, and this much more.
constexpr int64_t kFootprintSlack = 16 << 20;

constexpr int SizeClass(int64_t size) {
  const uint64_t last_unit = std::max<int64_t>(size - 1, 0) / kUnit;
  const int shift = std::max(static_cast<int>(std::bit_width(last_unit)) - 3, 0);
  return 4 * shift + static_cast<int>(last_unit >> shift);
}

constexpr int64_t ClassSize(int size_class) {
  const int shift = std::max(size_class / 4 - 1, 0);
  return (size_class - 4 * shift + 1) * kUnit << shift;
}

}  // namespace

SizeClassPool::SizeClassPool(std::unique_ptr<MemorySource> source, int64_t retention_limit)
    : source_(std::move(source)), retention_limit_(retention_limit) {}

SizeClassPool::~SizeClassPool() { TrimTo(0); }

absl::StatusOr<DeviceMemory> SizeClassPool::Allocate(int64_t size) {
  if (size < 0 || size > kLargestSize) return OutOfMemory(size);
  const int size_class = SizeClass(size);
  const int64_t class_size = ClassSize(size_class);
  const std::lock_guard lock(mutex_);
  void* data = Reuse(size_class);
  if (data == nullptr) {
    const int64_t in_use = stats_.in_use + class_size;
    TrimTo(std::max(stats_.peak_in_use, in_use) * 3 / 2 + kFootprintSlack - in_use);
    data = source_->Allocate(class_size);
  }
  if (data == nullptr) {
    TrimTo(0);
    data = source_->Allocate(class_size);
  }
  if (data == nullptr) return OutOfMemory(size);
  stats_.CountAllocation(class_size);
  return DeviceMemory(data, {this, class_size});
}

MemoryStats SizeClassPool::stats() const {
  const std::lock_guard lock(mutex_);
  return stats_;
}

void* SizeClassPool::Reuse(int size_class) {
  if (size_class >= free_blocks_.size() || free_blocks_[size_class].empty()) return nullptr;
  void* const data = free_blocks_[size_class].back().data;
  free_blocks_[size_class].pop_back();
  stats_.retained -= ClassSize(size_class);
  return data;
}

void SizeClassPool::Release(void* data, int64_t size) {
  const int size_class = SizeClass(size);
  const std::lock_guard lock(mutex_);
  stats_.in_use -= size;
  if (size > retention_limit_) return source_->Free(data, size);
  TrimTo(retention_limit_ - size);
  if (size_class >= free_blocks_.size()) free_blocks_.resize(size_class + 1);
  free_blocks_[size_class].push_back({data, time_++});
  stats_.retained += size;
}

void SizeClassPool::TrimTo(int64_t retained) {
  const auto oldest_time = [&](const std::deque<FreeBlock>& blocks) {
    return blocks.empty() ? time_ : blocks.front().time;
  };
  while (stats_.retained > retained) {
    const auto blocks = std::ranges::min_element(free_blocks_, {}, oldest_time);
    const int64_t size = ClassSize(static_cast<int>(blocks - free_blocks_.begin()));
    source_->Free(blocks->front().data, size);
    blocks->pop_front();
    stats_.retained -= size;
  }
}

}  // namespace kiln
