#include "xla/runtime/scratch.h"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "xla/base/arithmetic.h"
#include "xla/runtime/guarded_block.h"
#include "xla/runtime/kernel_abi.h"
#include "xla/stream_executor/host/host_device.h"
#include "xla/stream_executor/host/host_memory.h"

namespace kiln {
namespace {

constexpr int64_t kSmallestBlock = 4096;
// From this size on a block gets a huge page. Small pages lie at random in a physically indexed L2 cache,
// and evict each other well before it is full.
constexpr int64_t kLargestSmallBlock = 128 << 10;
constexpr int64_t kLargestKeptBlock = 8 << 20;

}  // namespace

// A thread's blocks, one for each depth of nesting.
struct Scratch::Stack {
  struct Block {
    DeviceMemory memory;
    int64_t size = 0;
    std::unique_ptr<GuardedBlock> guarded;  // In place of the others, in checked mode.
  };

  static Stack& OfThisThread() {
    thread_local Stack stack;
    return stack;
  }

  void* Push(int64_t size) {
    if (depth == blocks.size()) blocks.emplace_back();
    Block& block = blocks[depth++];
    return block.size >= size && block.memory != nullptr ? block.memory.get() : Grow(block, size);
  }

  void Pop() {
    Block& block = blocks[--depth];
    if (block.guarded != nullptr) block.guarded->CheckMargins();
    if (block.size > kLargestKeptBlock) block = {};
  }

  [[gnu::cold]] static void* Grow(Block& block, int64_t size) {
    if (IsCheckedMode()) return LendGuarded(block, size);
    block = {};
    size = std::max(size, size > kLargestSmallBlock ? kHugePageSize : kSmallestBlock);
    if (absl::StatusOr<DeviceMemory> memory = HostDevice().memory().Allocate(size); memory.ok()) {
      block = {*std::move(memory), size};
    }
    return block.memory.get();
  }

  static void* LendGuarded(Block& block, int64_t size) {
    if (block.guarded == nullptr || block.guarded->capacity() < size)
      block.guarded = GuardedBlock::Create(size);
    block.size = size;
    return block.guarded == nullptr ? nullptr
                                    : block.guarded->Lend(RoundUp(size, kBufferAlignment), "scratch");
  }

  std::vector<Block> blocks;
  size_t depth = 0;
};

Scratch::Scratch(int64_t size) : stack_(Stack::OfThisThread()), data_(stack_.Push(size)) {}

Scratch::~Scratch() { stack_.Pop(); }

}  // namespace kiln
