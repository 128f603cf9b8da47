#include "xla/runtime/scratch.h"

#include <algorithm>
#include <vector>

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
  };

  static Stack& OfThisThread() {
    thread_local Stack stack;
    return stack;
  }

  void* Push(int64_t size) {
    if (depth == blocks.size()) blocks.emplace_back();
    Block& block = blocks[depth++];
    if (block.size < size || block.memory == nullptr) Grow(block, size);
    return block.memory.get();
  }

  void Pop() {
    if (Block& block = blocks[--depth]; block.size > kLargestKeptBlock) block = {};
  }

  [[gnu::cold]] static void Grow(Block& block, int64_t size) {
    block = {};
    size = std::max(size, size > kLargestSmallBlock ? kHugePageSize : kSmallestBlock);
    if (absl::StatusOr<DeviceMemory> memory = HostDevice().memory().Allocate(size); memory.ok()) {
      block = {*std::move(memory), size};
    }
  }

  std::vector<Block> blocks;
  size_t depth = 0;
};

Scratch::Scratch(int64_t size) : stack_(Stack::OfThisThread()), data_(stack_.Push(size)) {}

Scratch::~Scratch() { stack_.Pop(); }

}  // namespace kiln
