// What this machine's processor and memory can do, by measurement.
#pragma once

#include <cstdint>
#include <vector>

namespace kiln::profiler {

// Runs a loop of nothing but f32 multiply-adds on this thread, and returns the number of operations.
int64_t RunMultiplyAdds(int64_t steps);

// Bytes a second at which all threads together read `bytes` again and again: the best of `rounds`.
double ReadBandwidth(int64_t bytes, int rounds);

// Of all threads together, per second.
struct Limits {
  struct Level {
    int64_t bytes;
    double bandwidth;
  };

  static const Limits& OfHost();  // The first call takes a moment.
  double BandwidthFor(int64_t working_set_bytes) const;

  double f32_flops;
  std::vector<Level> levels;  // From the nearest cache to memory.
};

}  // namespace kiln::profiler
