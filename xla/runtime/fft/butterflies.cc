#include "xla/runtime/fft/butterflies.h"

#include "absl/types/span.h"
#include "xla/base/arithmetic.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "xla/runtime/fft/butterflies.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "xla/runtime/fft/complex-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kiln::fft::HWY_NAMESPACE {
namespace {

// Each butterfly prefetches in proportion to its share of the whole transform.
struct Pacing {
  Prefetcher& prefetcher;
  int pass_count;
};

// Stands for an odd radix that is known only at run time.
constexpr int kAnyOdd = 0;

// Points j and radix - j meet conjugate roots, so their sum takes the cosines and their difference the sines.
template <int kRadix, typename T>
HWY_INLINE void OddButterfly(Slot<T>* x, int radix, const std::complex<T>* roots) {
  constexpr int kMaxPairs = (kRadix == kAnyOdd ? kMaxRadix : kRadix) / 2;
  constexpr int kUnroll = kRadix == kAnyOdd ? 1 : kMaxPairs;
  const int pairs = radix / 2;
  const Slot<T> first = x[0];
  Slot<T> sums[kMaxPairs + 1], differences[kMaxPairs + 1];
#pragma unroll kUnroll
  for (int j = 1; j <= pairs; ++j) {
    sums[j] = x[j] + x[radix - j];
    differences[j] = x[j] - x[radix - j];
    x[0] = x[0] + sums[j];
  }
#pragma unroll kUnroll
  for (int k = 1; k <= pairs; ++k) {
    Slot<T> root = Slot<T>::Splat(roots[k]);
    Slot<T> even = first.PlusProduct(sums[1], root.re), odd = differences[1] * root.im;
#pragma unroll kUnroll
    for (int j = 2, power = k; j <= pairs; ++j) {
      power += power + k < radix ? k : k - radix;
      root = Slot<T>::Splat(roots[power]);
      even = even.PlusProduct(sums[j], root.re);
      odd = odd.PlusProduct(differences[j], root.im);
    }
    x[k] = even - odd.TimesMinusI();
    x[radix - k] = even + odd.TimesMinusI();
  }
}

// The transform of kRadix points in registers. The roots of that order lie kRootStride apart.
template <int kRadix, int kRootStride = 1, typename T>
HWY_INLINE void Butterfly(Slot<T>* x, const std::complex<T>* roots) {
  if constexpr (kRadix == 2) {
    const Slot<T> sum = x[0] + x[1];
    x[1] = x[0] - x[1];
    x[0] = sum;
  } else if constexpr (kRadix % 2 == 1 && kRadix != 9) {
    std::complex<T> own_roots[kRadix];
#pragma unroll
    for (int k = 0; k < kRadix; ++k) own_roots[k] = roots[k * kRootStride];
    OddButterfly<kRadix>(x, kRadix, own_roots);
  } else {
    constexpr int kRows = kRadix == 9 ? 3 : kRadix == 16 ? 4 : 2, kColumns = kRadix / kRows;
    Slot<T> rows[kRows][kColumns];
#pragma unroll
    for (int j = 0; j < kColumns; ++j) {
      Slot<T> column[kRows];
#pragma unroll
      for (int i = 0; i < kRows; ++i) column[i] = x[i * kColumns + j];
      Butterfly<kRows, kRootStride * kColumns>(column, roots);
#pragma unroll
      for (int k = 0; k < kRows; ++k) {
        rows[k][j] = j * k == 0            ? column[k]
                     : 4 * j * k == kRadix ? column[k].TimesMinusI()
                                           : column[k] * Slot<T>::Splat(roots[j * k * kRootStride]);
      }
    }
#pragma unroll
    for (int k = 0; k < kRows; ++k) {
      Butterfly<kColumns, kRootStride * kRows>(rows[k], roots);
#pragma unroll
      for (int j = 0; j < kColumns; ++j) x[j * kRows + k] = rows[k][j];
    }
  }
}

template <int kRadix, bool kHasTwiddles, typename T>
HWY_NOINLINE void RunPassAs(const Pass<T>& pass, Slot<T>* HWY_RESTRICT slots, int64_t count, Pacing pacing) {
  constexpr int kUnroll = kRadix == kAnyOdd ? 1 : kRadix;
  const int radix = kRadix == kAnyOdd ? pass.radix : kRadix;
  const int64_t stride = pass.stride;
  const std::complex<T>*const roots = pass.roots.data(), *const all_twiddles = pass.twiddles.data();
  const int pairs = CeilDivide(radix, pacing.pass_count);
  for (const Slot<T>* end = slots + count; slots < end; slots += (radix - 1) * stride) {
    const std::complex<T>* twiddles = all_twiddles;
    for (int64_t j = 0; j < stride; ++j, ++slots) {
      pacing.prefetcher.Prefetch(pairs);
      Slot<T> x[kRadix == kAnyOdd ? kMaxRadix : kRadix];
#pragma unroll kUnroll
      for (int i = 0; i < radix; ++i) x[i] = slots[i * stride];
      if constexpr (kRadix == kAnyOdd) {
        OddButterfly<kAnyOdd>(x, radix, roots);
      } else {
        Butterfly<kRadix>(x, roots);
      }
      slots[0] = x[0];
#pragma unroll kUnroll
      for (int k = 1; k < radix; ++k) {
        slots[k * stride] = kHasTwiddles ? x[k] * Slot<T>::Splat(*twiddles++) : x[k];
      }
    }
  }
}

template <int kRadix = kAnyOdd, int... kOthers, typename T>
void RunPass(const Pass<T>& pass, Slot<T>* slots, int64_t count, Pacing pacing) {
  if constexpr (kRadix != kAnyOdd) {
    if (pass.radix != kRadix) return RunPass<kOthers...>(pass, slots, count, pacing);
  }
  if (pass.twiddles.empty()) return RunPassAs<kRadix, false>(pass, slots, count, pacing);
  RunPassAs<kRadix, true>(pass, slots, count, pacing);
}

// Depth first: a pass leaves independent pieces, which are finished a cacheful at a time.
template <typename T>
void RunPasses(absl::Span<const Pass<T>> passes, Slot<T>* slots, int64_t count, Pacing pacing) {
  constexpr int64_t kCacheSlots = (32 << 10) / sizeof(Slot<T>);
  const int64_t span = passes[0].radix * passes[0].stride;
  const int64_t batch = span * HWY_MAX(1, kCacheSlots / span);
  for (int64_t first = 0; first < count; first += batch) {
    const int64_t size = HWY_MIN(batch, count - first);
    RunPass<16, 8, 4, 2, 9, 3, 5, 7, 11>(passes[0], slots + first, size, pacing);
    if (passes.size() > 1) RunPasses(passes.subspan(1), slots + first, size, pacing);
  }
}

template <typename T>
void Run(const Butterflies<T>& step, void* block, Prefetcher& prefetcher) {
  RunPasses<T>(step.passes, static_cast<Slot<T>*>(block) + step.first_slot,
               step.passes[0].radix * step.passes[0].stride,
               {prefetcher, static_cast<int>(step.passes.size())});
}

}  // namespace
}  // namespace kiln::fft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kiln::fft {

template <typename T>
void RunButterflies(const Butterflies<T>& step, void* block, Prefetcher& prefetcher) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(Run<T>)(step, block, prefetcher);
}

template void RunButterflies(const Butterflies<float>&, void*, Prefetcher&);
template void RunButterflies(const Butterflies<double>&, void*, Prefetcher&);

}  // namespace kiln::fft
#endif
