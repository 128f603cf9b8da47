#include "xla/stream_executor/size_class_pool.h"

#include <algorithm>
#include <bit>
#include <mutex>
#include <utility>

#include "xla/base/arithmetic.h"
#include "xla/base/out_of_memory.h"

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
  const int64_t rounded = RoundUp(std::max<int64_t>(size, 1), kUnit);
  const int size_class = SizeClass(rounded);
  const int64_t class_size = ClassSize(size_class);
  const std::lock_guard lock(mutex_);
  const int64_t lent = lent_ + class_size, most_lent = std::max(most_lent_, lent);
  void* data = Reuse(size_class);
  // The rest of a class's size is never written, and so takes no room.
  const auto allocate_after_trimming_to = [&](int64_t retained) {
    TrimTo(retained);
    const bool has_room = source_->HasRoom(rounded, stats_.in_use + stats_.retained);
    return has_room ? source_->Allocate(class_size) : nullptr;
  };
  if (data == nullptr) data = allocate_after_trimming_to(most_lent * 3 / 2 + kFootprintSlack - lent);
  if (data == nullptr) data = allocate_after_trimming_to(0);
  if (data == nullptr) return stats_.Refuse(size);
  lent_ = lent;
  most_lent_ = most_lent;
  stats_.CountAllocation(rounded);
  return DeviceMemory(data, {this, rounded});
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
  stats_.CountRelease(size);
  size = ClassSize(size_class);
  lent_ -= size;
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
