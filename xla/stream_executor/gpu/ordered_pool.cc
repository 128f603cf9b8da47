#include "xla/stream_executor/gpu/ordered_pool.h"

#include <algorithm>
#include <utility>

#include "xla/base/status.h"

namespace kiln {
namespace {

// A block may serve a request that is smaller by half of it, or by this much.
constexpr int64_t kTolerableWaste = 1 << 20;

}  // namespace

absl::StatusOr<DeviceMemory> SharedPool::Allocate(int64_t size) {
  if (absl::StatusOr<DeviceMemory> memory = pool_->Allocate(size); memory.ok()) return memory;
  const std::lock_guard lock(mutex_);
  for (OrderedPool* borrower : borrowers_) KILN_RETURN_IF_ERROR(borrower->GiveBackAll());
  return pool_->Allocate(size);
}

MemoryStats SharedPool::stats() const {
  MemoryStats stats = pool_->stats();
  const int64_t kept = std::min(kept_bytes_.load(), stats.in_use);
  stats.in_use -= kept;
  stats.retained += kept;
  return stats;
}

OrderedPool::OrderedPool(SharedPool& shared, Stream& stream) : shared_(shared), stream_(stream) {
  const std::lock_guard lock(shared_.mutex_);
  shared_.borrowers_.push_back(this);
}

OrderedPool::~OrderedPool() {
  const std::lock_guard lock(shared_.mutex_);
  std::erase(shared_.borrowers_, this);
  for (Block& block : dropped_) Take(block);
}

absl::StatusOr<DeviceMemory> OrderedPool::Allocate(int64_t size) {
  std::unique_lock lock(mutex_);
  auto best = dropped_.end();
  for (auto block = dropped_.begin(); block != dropped_.end(); ++block) {
    const bool fits =
        size >= 0 && block->size() >= size && block->size() - size <= std::max(size, kTolerableWaste);
    if (fits && (best == dropped_.end() || block->size() <= best->size())) best = block;
  }
  if (best != dropped_.end()) {
    DeviceMemory lent = Lend(Take(*best));
    dropped_.erase(best);
    return lent;
  }
  lock.unlock();
  GiveBackUnused();
  KILN_ASSIGN_OR_RETURN(DeviceMemory memory, shared_.Allocate(size));
  lock.lock();
  return Lend(std::move(memory));
}

DeviceMemory OrderedPool::Lend(DeviceMemory memory) {
  DeviceMemory lent(memory.get(), {this, memory.get_deleter().size});
  lent_[lent.get()] = std::move(memory);
  return lent;
}

DeviceMemory OrderedPool::Take(Block& block) {
  shared_.kept_bytes_ -= block.size();
  return std::move(block.memory);
}

void OrderedPool::Release(void* data, int64_t size) {
  shared_.kept_bytes_ += size;
  const std::lock_guard lock(mutex_);
  dropped_.push_back({std::move(lent_.extract(data).mapped())});
}

void OrderedPool::GiveBackUnused() {
  const std::lock_guard lock(mutex_);
  const bool is_idle = dropped_.empty() || stream_.IsIdle();
  for (Block& block : dropped_) {
    if (is_idle || (block.unused_after != nullptr && block.unused_after->IsComplete())) Take(block);
  }
  std::erase_if(dropped_, [](const Block& block) { return block.memory == nullptr; });
  if (dropped_.empty() || dropped_.back().unused_after != nullptr) return;
  const std::shared_ptr<Event> now = stream_.Record().value_or(nullptr);
  for (Block& block : dropped_) {
    if (block.unused_after == nullptr) block.unused_after = now;
  }
}

absl::Status OrderedPool::GiveBackAll() {
  std::unique_lock lock(mutex_);
  std::vector<DeviceMemory> blocks;
  for (Block& block : dropped_) blocks.push_back(Take(block));
  dropped_.clear();
  lock.unlock();
  return blocks.empty() ? absl::OkStatus() : stream_.Synchronize();
}

}  // namespace kiln
