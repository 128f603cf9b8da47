// One block of an emulated grid.
#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "xla/runtime/emulator/grid_abi.h"

namespace kiln {

// A permutation of 0 ... count - 1 that takes no memory.
class ShuffledOrder {
 public:
  ShuffledOrder(int64_t count, uint64_t seed);
  int64_t operator[](int64_t i) const { return (first_ + i * step_) % count_; }

 private:
  int64_t count_, first_, step_;
};

struct BlockLaunch {
  EmulatedFunction function;
  const EmulatedDescription* description;
  void* const* arguments;
  int threads;
  int64_t shared_bytes;
};

// Each warp runs from one barrier to the next before another starts, which is what a missing barrier fears.
absl::Status RunBlock(const BlockLaunch& launch, int32_t block, uint64_t seed);

}  // namespace kiln
