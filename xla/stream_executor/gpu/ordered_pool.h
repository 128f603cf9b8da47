// Memory that is reused in a stream's order, while earlier work on that stream may still be using it.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "xla/stream_executor/memory_pool.h"
#include "xla/stream_executor/stream.h"

namespace kiln {

class OrderedPool;

// A device's pool. Before it reports that it has no room, it takes back what its streams are keeping.
class SharedPool final : public MemoryPool {
 public:
  explicit SharedPool(std::unique_ptr<MemoryPool> pool) : pool_(std::move(pool)) {}

  absl::StatusOr<DeviceMemory> Allocate(int64_t size) override;
  MemoryStats stats() const override;  // What streams are keeping counts as retained.

 private:
  friend class OrderedPool;
  void Release(void*, int64_t) override {}  // The blocks are those of `pool_`.

  const std::unique_ptr<MemoryPool> pool_;
  std::atomic<int64_t> kept_bytes_ = 0;
  std::mutex mutex_;
  std::vector<OrderedPool*> borrowers_;
};

// Keeps each dropped block for the stream's next request of about that size, so that a program's arena has
// one address from run to run and costs no call to the driver. The rest go back to `shared` once their work
// is done.
class OrderedPool final : public MemoryPool {
 public:
  OrderedPool(SharedPool& shared, Stream& stream);
  ~OrderedPool() override;  // The stream's work must be done.

  absl::StatusOr<DeviceMemory> Allocate(int64_t size) override;
  MemoryStats stats() const override { return shared_.stats(); }

 private:
  friend class SharedPool;
  struct Block {
    DeviceMemory memory;
    std::shared_ptr<Event> unused_after;  // Null until anyone asks.

    int64_t size() const { return memory.get_deleter().size; }
  };

  void Release(void* data, int64_t size) override;
  DeviceMemory Lend(DeviceMemory memory);
  DeviceMemory Take(Block& block);
  void GiveBackUnused();
  absl::Status GiveBackAll();  // Waits for the stream.

  SharedPool& shared_;
  Stream& stream_;
  std::mutex mutex_;
  absl::flat_hash_map<void*, DeviceMemory> lent_;
  std::vector<Block> dropped_;  // The latest last.
};

}  // namespace kiln
