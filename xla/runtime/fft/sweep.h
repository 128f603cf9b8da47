// Runs a line plan over the lines of an array, a block at a time.
#pragma once

#include <cstdint>

#include "xla/runtime/fft/line_plan.h"

namespace kiln::fft {

// An array of this size is taken to be cold.
inline constexpr int64_t kLeastColdBytes = 6 << 20;

// Each array is [outer][point][inner], and its lines are numbered by (outer, inner). The arrays may be one.
template <typename T>
struct Sweep {
  const LinePlan<T>& plan;
  const T* in;
  int64_t in_inner;
  T* out;
  int64_t out_inner;
  T scale = 1;
  bool is_cold = false;  // The arrays are in no core's cache, so prefetching pays.
};

inline constexpr int64_t kMostBlocksTogether = 4;
inline int64_t MostSweepScratch(int64_t slot_count) { return kMostBlocksTogether * slot_count * kSlotBytes; }

// Transforms the lines below `count`, on the pool if `threaded`. False if memory ran out.
template <typename T>
[[nodiscard]] bool RunSweep(const Sweep<T>& sweep, int64_t count, bool threaded);

}  // namespace kiln::fft
