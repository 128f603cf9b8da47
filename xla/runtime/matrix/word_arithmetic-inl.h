// How each element type multiplies its words (see product_kernels.h). Included once for each of Highway's
// targets. Where there is no instruction for a whole word, a step has two phases that each take a part.
#if defined(KILN_MATRIX_WORD_ARITHMETIC_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KILN_MATRIX_WORD_ARITHMETIC_INL_H
#undef KILN_MATRIX_WORD_ARITHMETIC_INL_H
#else
#define KILN_MATRIX_WORD_ARITHMETIC_INL_H
#endif

#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace kiln::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

template <typename T>
using Vector = hn::Vec<hn::ScalableTag<T>>;

template <typename T, class From>
HWY_INLINE Vector<T> As(From vector) {
  return hn::BitCast(hn::ScalableTag<T>(), vector);
}

// Elements and words are moved about as unsigned integers.
template <typename ElementBits, typename SumType, int kPhaseCount = 1>
struct Arithmetic {
  using Element = ElementBits;
  using Sum = SumType;
  using Word = hwy::MakeUnsigned<Sum>;
  static constexpr int kPhases = kPhaseCount;
  // Whether sums come out too large, by what a row of zeros would give.
  static constexpr bool kIsBiased = false;

  static HWY_INLINE Vector<Word> LhsPart(Vector<Word> words, int) { return words; }
  static HWY_INLINE Vector<Word> RhsPart(Vector<Word> words, int) { return words; }
};

template <typename Float>
struct FloatArithmetic : Arithmetic<hwy::MakeUnsigned<Float>, Float> {
  static HWY_INLINE Vector<Float> MultiplyAdd(auto lhs, auto rhs, Vector<Float> sum) {
    return hn::MulAdd(As<Float>(lhs), As<Float>(rhs), sum);
  }
};

#if HWY_NATIVE_DOT_BF16
struct Bf16Arithmetic : Arithmetic<uint16_t, float> {
  static HWY_INLINE Vector<float> MultiplyAdd(Vector<Word> lhs, Vector<Word> rhs, Vector<float> sum) {
    Vector<float> unused = sum;  // The instruction puts both products in the first sum.
    return hn::ReorderWidenMulAccumulate(hn::ScalableTag<float>(), As<hwy::bfloat16_t>(lhs),
                                         As<hwy::bfloat16_t>(rhs), sum, unused);
  }
};
#else
struct Bf16Arithmetic : Arithmetic<uint16_t, float, 2> {
  static HWY_INLINE Vector<Word> LhsPart(Vector<Word> words, int phase) {
    return phase == 0 ? hn::ShiftLeft<16>(words) : words & hn::Set(hn::ScalableTag<Word>(), 0xffff0000);
  }
  static HWY_INLINE Vector<Word> RhsPart(Vector<Word> words, int phase) { return LhsPart(words, phase); }
  static HWY_INLINE Vector<float> MultiplyAdd(Vector<Word> lhs, Vector<Word> rhs, Vector<float> sum) {
    return FloatArithmetic<float>::MultiplyAdd(lhs, rhs, sum);
  }
};
#endif

#if HWY_TARGET <= HWY_AVX3_DL
// VNNI wants one side unsigned, so the left is raised by 128.
struct S8Arithmetic : Arithmetic<uint8_t, int32_t> {
  static constexpr bool kIsBiased = true;
  static HWY_INLINE Vector<Word> LhsPart(Vector<Word> words, int) {
    return words ^ hn::Set(hn::ScalableTag<Word>(), 0x80808080);
  }
  static HWY_INLINE Vector<Sum> MultiplyAdd(Vector<Word> lhs, Vector<Word> rhs, Vector<Sum> sum) {
    return hn::SumOfMulQuadAccumulate(hn::ScalableTag<Sum>(), As<uint8_t>(lhs), As<int8_t>(rhs), sum);
  }
};
#else
// The even bytes and then the odd ones, as pairs of s16.
struct S8Arithmetic : Arithmetic<uint8_t, int32_t, 2> {
  static HWY_INLINE Vector<Word> LhsPart(Vector<Word> words, int phase) {
    return As<Word>(
        hn::ShiftRight<8>(phase == 0 ? hn::ShiftLeft<8>(As<int16_t>(words)) : As<int16_t>(words)));
  }
  static HWY_INLINE Vector<Word> RhsPart(Vector<Word> words, int phase) { return LhsPart(words, phase); }
  static HWY_INLINE Vector<Sum> MultiplyAdd(Vector<Word> lhs, Vector<Word> rhs, Vector<Sum> sum) {
    return sum + hn::WidenMulPairwiseAdd(hn::ScalableTag<Sum>(), As<int16_t>(lhs), As<int16_t>(rhs));
  }
};
#endif

}  // namespace kiln::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
