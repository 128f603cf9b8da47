// The GPUs that the simulated driver can stand for.
#include <limits>

#include "xla/stream_executor/simulated/simulation.h"

namespace kiln::driver::simulated {
namespace {

DeviceDescription Common() {
  return {.max_threads_per_multiprocessor = 2048,
          .max_threads_per_block = 1024,
          .max_blocks = std::numeric_limits<int>::max()};
}

}  // namespace

DeviceDescription DescribeH100() {
  DeviceDescription gpu = Common();
  gpu.target = "sm_90a";
  gpu.compute_major = 9;
  gpu.warp_size = 32;
  gpu.multiprocessors = 132;
  gpu.max_shared_bytes_per_block = 227 << 10;
  gpu.l2_cache_bytes = 50 << 20;
  gpu.has_clusters = true;
  return gpu;
}

DeviceDescription DescribeMi300() {
  DeviceDescription gpu = Common();
  gpu.target = "gfx942";
  gpu.compute_major = 9;
  gpu.compute_minor = 4;
  gpu.warp_size = 64;
  gpu.multiprocessors = 304;
  gpu.max_shared_bytes_per_block = 64 << 10;
  gpu.l2_cache_bytes = 4 << 20;
  return gpu;
}

}  // namespace kiln::driver::simulated
