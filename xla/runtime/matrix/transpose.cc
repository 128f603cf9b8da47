#include "xla/runtime/matrix/transpose.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "xla/runtime/matrix/transpose.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "xla/runtime/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kiln::HWY_NAMESPACE {
namespace {

// Both sides of a block span whole cache lines, and together they fit in the L1 cache.
constexpr int64_t kBlockSide = 64;

struct Element128 {
  char bytes[16];
};

template <typename T>
void TransposeElements(int64_t rows, int64_t columns, const T* in, int64_t in_stride, T* out,
                       int64_t out_stride) {
  for (int64_t column = 0; column < columns; ++column) {
    for (int64_t row = 0; row < rows; ++row) {
      std::memcpy(out + column * out_stride + row, in + row * in_stride + column, sizeof(T));
    }
  }
}

// Covers a block with the largest squares that fit in it. The last one each way overlaps the one before.
template <typename T, int kMaxSide>
void TransposeBlock(int64_t rows, int64_t columns, const T* in, int64_t in_stride, T* out,
                    int64_t out_stride) {
  if constexpr (kMaxSide == 1 || kMaxSide * sizeof(T) < 16) {
    TransposeElements(rows, columns, in, in_stride, out, out_stride);
  } else {
    const hn::CappedTag<T, kMaxSide> tag;
    constexpr int kSide = hn::MaxLanes(tag);
    if (rows < kSide || columns < kSide) {
      return TransposeBlock<T, kSide / 2>(rows, columns, in, in_stride, out, out_stride);
    }
    for (int64_t next_column = 0; next_column < columns; next_column += kSide) {
      for (int64_t next_row = 0; next_row < rows; next_row += kSide) {
        const int64_t row = std::min(next_row, rows - kSide), column = std::min(next_column, columns - kSide);
        const T* from = in + row * in_stride + column;
        T* to = out + column * out_stride + row;
        hn::Vec<decltype(tag)> square[kSide];
#pragma unroll
        for (int i = 0; i < kSide; ++i) square[i] = hn::LoadU(tag, from + i * in_stride);
        TransposeTile(tag, square);
#pragma unroll
        for (int i = 0; i < kSide; ++i) hn::StoreU(square[i], tag, to + i * out_stride);
      }
    }
  }
}

template <typename T>
void TransposeArray(int64_t rows, int64_t columns, const void* in, int64_t in_stride, void* out,
                    int64_t out_stride) {
  // A short last block joins the one before it.
  const auto side = [](int64_t left) { return left < kBlockSide * 3 / 2 ? left : kBlockSide; };
  constexpr int kMaxSide = sizeof(T) <= 8 ? 16 : 1;
  for (int64_t column = 0; column < columns; column += side(columns - column)) {
    for (int64_t row = 0; row < rows; row += side(rows - row)) {
      TransposeBlock<T, kMaxSide>(side(rows - row), side(columns - column),
                                  static_cast<const T*>(in) + row * in_stride + column, in_stride,
                                  static_cast<T*>(out) + column * out_stride + row, out_stride);
    }
  }
}

void Transpose(int64_t element_size, int64_t rows, int64_t columns, const void* in, int64_t in_stride,
               void* out, int64_t out_stride) {
  static constexpr std::array kBySize = {TransposeArray<uint8_t>, TransposeArray<uint16_t>,
                                         TransposeArray<uint32_t>, TransposeArray<uint64_t>,
                                         TransposeArray<Element128>};
  kBySize[std::countr_zero<uint64_t>(element_size)](rows, columns, in, in_stride, out, out_stride);
}

}  // namespace
}  // namespace kiln::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kiln {

decltype(&kiln_transpose) TransposeFor(InstructionSet set) {
#if HWY_ARCH_X86
  if (set >= InstructionSet::kAvx512) return N_AVX3::Transpose;
  if (set == InstructionSet::kAvx2) return N_AVX2::Transpose;
#endif
  return HWY_STATIC_DISPATCH(Transpose);
}

}  // namespace kiln
#endif
