#include "xla/profiler/limits.h"

#include <algorithm>
#include <chrono>
#include <numeric>

#include "absl/base/no_destructor.h"
#include "xla/base/thread_pool.h"
#include "xla/runtime/cpu_features.h"
#include "xla/stream_executor/host/host_device.h"

namespace kiln::profiler {
namespace {

// Enough independent chains to fill two pipes of latency five, and few enough for 16 registers.
constexpr int kChains = 12;

template <int kLanes, bool kFused = true>
[[gnu::always_inline]] inline int64_t MultiplyAdd(int64_t steps) {
  using Vector [[clang::ext_vector_type(kLanes)]] = float;
  volatile float opaque = 0.5F;  // Stops the compiler from merging or dropping chains.
  const Vector factor = opaque;
  Vector chains[kChains];
  for (Vector& chain : chains) chain = opaque;
  for (int64_t step = 0; step < steps; ++step) {
#pragma unroll
    for (Vector& chain : chains) {
      chain = kFused ? __builtin_elementwise_fma(chain, factor, factor) : chain * factor + factor;
    }
  }
  for (const Vector& chain : chains) {
    [[maybe_unused]] const volatile Vector kept = chain;
  }
  return steps * kChains * kLanes * 2;
}

[[gnu::target("avx512f"), clang::min_vector_width(512)]] int64_t WithAvx512(int64_t steps) {
  return MultiplyAdd<16>(steps);
}

[[gnu::target("avx2,fma")]] int64_t WithAvx2(int64_t steps) { return MultiplyAdd<8>(steps); }

[[gnu::target_clones("avx512f", "avx2", "default")]] uint64_t Sum(const uint64_t* words, int64_t count) {
  return std::accumulate(words, words + count, uint64_t{0});
}

// The most of `work` that all threads together do in a second.
double BestRate(int rounds, absl::FunctionRef<int64_t(int64_t thread)> work) {
  double best = 0;
  std::vector<int64_t> done(ThreadCount());
  for (int round = 0; round < rounds; ++round) {
    const auto start = std::chrono::steady_clock::now();
    ParallelFor(ThreadCount(), [&](int64_t thread) { done[thread] = work(thread); });
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    best = std::max(best, static_cast<double>(std::reduce(done.begin(), done.end())) / elapsed.count());
  }
  return best;
}

}  // namespace

int64_t RunMultiplyAdds(int64_t steps) {
  if (HostHasCpuFeature("avx512f")) return WithAvx512(steps);
  return HostHasCpuFeature("avx2") ? WithAvx2(steps) : MultiplyAdd<4, /*kFused=*/false>(steps);
}

double ReadBandwidth(int64_t bytes, int rounds) {
  constexpr int64_t kLeastBytesPerRound = 32 << 20;
  const absl::StatusOr<DeviceMemory> memory = HostDevice().memory().Allocate(bytes);
  if (!memory.ok()) return 0;
  auto* const words = static_cast<uint64_t*>(memory->get());
  const int64_t share = bytes / ThreadCount() / 64 * 8,
                passes = std::max<int64_t>(kLeastBytesPerRound / (8 * share), 1);
  ParallelFor(ThreadCount(), [&](int64_t thread) { std::fill_n(words + thread * share, share, 8); });
  return BestRate(rounds, [&](int64_t thread) {
    uint64_t read = 0;  // Each word holds its size.
    for (int64_t pass = 0; pass < passes; ++pass) read += Sum(words + thread * share, share);
    return static_cast<int64_t>(read);
  });
}

const Limits& Limits::OfHost() {
  static const absl::NoDestructor<Limits> limits([] {
    constexpr int kRounds = 12;
    // Long enough for the system to give each thread a core of its own.
    Limits measured{BestRate(5 * kRounds, [](int64_t) { return RunMultiplyAdds(1'000'000); })};
    const int64_t level_2 = Level2CacheSize() * ThreadCount();
    for (const int64_t bytes : {ThreadCount() * int64_t{24 << 10}, level_2 / 2, 4 * level_2,
                                std::max<int64_t>(8 * level_2, 256 << 20)}) {
      measured.levels.push_back({bytes, ReadBandwidth(bytes, kRounds)});
    }
    return measured;
  }());
  return *limits;
}

double Limits::BandwidthFor(int64_t working_set_bytes) const {
  // A cache holds more than was read to measure it.
  const auto level =
      std::ranges::find_if(levels, [&](const Level& each) { return working_set_bytes <= 2 * each.bytes; });
  return (level == levels.end() ? levels.back() : *level).bandwidth;
}

}  // namespace kiln::profiler
