// Fetches memory for the next block while butterflies work on this one. Asking for all of it at once would
// only fill the processor's queue of misses, and stall.
#pragma once

#include <algorithm>
#include <cstdint>

namespace kiln::fft {

inline constexpr int64_t kCacheLineBytes = 64;

// Pairs of cache lines, about one for each slot of a block. They may lie beyond the end of the array.
struct CacheLinePairs {
  // Into the second-level cache, since the block itself fills the first.
  void Prefetch(int64_t pairs) {
    for (pairs = std::min(pairs, count), count -= pairs; pairs > 0; --pairs, address += stride) {
      __builtin_prefetch(reinterpret_cast<const void*>(address), /*rw=*/0, /*locality=*/2);
      __builtin_prefetch(reinterpret_cast<const void*>(address + gap), /*rw=*/0, /*locality=*/2);
    }
  }

  uintptr_t address = 0;
  int64_t gap = 0;  // From the first of a pair to the second.
  int64_t stride = 0;
  int64_t count = 0;
};

struct Prefetcher {
  void Prefetch(int64_t pairs) {
    if (input.count > 0) input.Prefetch(pairs);
    if (output.count > 0) output.Prefetch(pairs);
  }

  CacheLinePairs input, output;
};

}  // namespace kiln::fft
