// How the host ends a loop that runs inside one of a GPU's kernels.
#pragma once

#include <atomic>
#include <cstdint>

namespace kiln {

// Lies in pinned memory, where such kernels look at it every so many trips.
struct LoopSignal {
  std::atomic<int32_t> requests = 0;  // While it is not zero, loops give up.
  // A kernel that gives up adds one. If it changes between a run's issue and its end, the run's results may
  // be unfinished, or made from unfinished ones.
  std::atomic<int32_t> stops = 0;
};

}  // namespace kiln
