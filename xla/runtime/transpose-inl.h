// Transposition in registers. Compiled once for each target.
#if defined(KILN_RUNTIME_TRANSPOSE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef KILN_RUNTIME_TRANSPOSE_INL_H_
#undef KILN_RUNTIME_TRANSPOSE_INL_H_
#else
#define KILN_RUNTIME_TRANSPOSE_INL_H_
#endif

#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace kiln::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Transposes kCount vectors, kStride apart, of kCount pieces each: lanes of every 128-bit block, or those
// blocks themselves. That takes log2(kCount) perfect shuffles.
template <int kCount, int kStride, bool kOfBlocks, typename D>
HWY_INLINE void TransposePieces(D d, hn::Vec<D>* rows) {
#pragma unroll
  for (int round = 1; round < kCount; round *= 2) {
    hn::Vec<D> shuffled[kCount];
#pragma unroll
    for (int i = 0; i < kCount / 2; ++i) {
      const hn::Vec<D> a = rows[i * kStride], b = rows[(i + kCount / 2) * kStride];
      shuffled[2 * i] = kOfBlocks ? hn::InterleaveLowerBlocks(d, a, b) : hn::InterleaveLower(d, a, b);
      shuffled[2 * i + 1] = kOfBlocks ? hn::InterleaveUpperBlocks(d, a, b) : hn::InterleaveUpper(d, a, b);
    }
#pragma unroll
    for (int i = 0; i < kCount; ++i) rows[i * kStride] = shuffled[i];
  }
}

// Transposes as many vectors as they have lanes.
template <typename D>
HWY_INLINE void TransposeTile(D d, hn::Vec<D>* rows) {
  constexpr int kBlockLanes = 16 / sizeof(hn::TFromD<D>), kBlocks = hn::MaxLanes(D()) / kBlockLanes;
#pragma unroll
  for (int i = 0; i < kBlocks; ++i) TransposePieces<kBlockLanes, 1, false>(d, rows + i * kBlockLanes);
#pragma unroll
  for (int i = 0; i < kBlockLanes; ++i) TransposePieces<kBlocks, kBlockLanes, true>(d, rows + i);
}

}  // namespace kiln::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
