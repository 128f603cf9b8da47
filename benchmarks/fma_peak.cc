// A loop of nothing but f32 multiply-adds, with which products.py measures a core's peak.
#include <cstdint>

namespace kiln {
namespace {

// Enough independent chains to fill two pipes of latency five, and few enough for 16 registers.
constexpr int kChains = 12;

template <int kLanes>
[[gnu::always_inline]] inline int64_t MultiplyAdd(int64_t steps) {
  using Vector [[clang::ext_vector_type(kLanes)]] = float;
  volatile float opaque = 0.5F;  // Stops the compiler from merging or dropping chains.
  const Vector factor = opaque;
  Vector chains[kChains];
  for (Vector& chain : chains) chain = opaque;
  for (int64_t step = 0; step < steps; ++step) {
#pragma unroll
    for (Vector& chain : chains) chain = __builtin_elementwise_fma(chain, factor, factor);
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

}  // namespace

// Returns the number of floating-point operations done.
extern "C" [[gnu::visibility("default")]] int64_t RunMultiplyAdds(int64_t steps) {
  return __builtin_cpu_supports("avx512f") ? WithAvx512(steps) : WithAvx2(steps);
}

}  // namespace kiln
