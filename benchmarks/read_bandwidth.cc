// How fast all threads together can read memory: the limit on decoding one token at a time.
#include <sys/mman.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <numeric>
#include <vector>

#include "xla/base/thread_pool.h"

namespace {

constexpr int64_t kBytes = int64_t{320} << 20, kTasks = 320;

__attribute__((target_clones("avx512f", "avx2", "default"))) uint64_t Sum(const uint64_t* words,
                                                                          int64_t count) {
  return std::accumulate(words, words + count, uint64_t{0});
}

}  // namespace

int main() {
  void* const memory = mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return 1;
  madvise(memory, kBytes, MADV_HUGEPAGE);
  auto* const words = static_cast<uint64_t*>(memory);
  constexpr int64_t kWordsPerTask = kBytes / kTasks / sizeof(uint64_t);
  std::fill_n(words, kTasks * kWordsPerTask, 1);

  std::vector<uint64_t> sums(kTasks);
  double best = 0;
  for (int round = 0; round < 100; ++round) {
    const auto start = std::chrono::steady_clock::now();
    kiln::ParallelFor(kTasks,
                      [&](int64_t task) { sums[task] = Sum(words + task * kWordsPerTask, kWordsPerTask); });
    best = std::max(best,
                    kBytes / std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  std::printf("%.0f GB/s on %d threads\n", best / 1e9, kiln::ThreadCount());
  return std::ranges::count(sums, kWordsPerTask) == kTasks ? 0 : 1;
}
