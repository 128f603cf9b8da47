// How fast all threads together can read memory: the limit on decoding one token at a time.
#include <cstdio>

#include "xla/base/thread_pool.h"
#include "xla/profiler/limits.h"

int main() {
  const double bandwidth = kiln::profiler::ReadBandwidth(int64_t{320} << 20, /*rounds=*/100);
  std::printf("%.0f GB/s on %d threads\n", bandwidth / 1e9, kiln::ThreadCount());
}
