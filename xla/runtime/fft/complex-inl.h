// Vectors of complex numbers, with real and imaginary parts apart. Compiled once for each target.
#if defined(KILN_FFT_COMPLEX_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef KILN_FFT_COMPLEX_INL_H_
#undef KILN_FFT_COMPLEX_INL_H_
#else
#define KILN_FFT_COMPLEX_INL_H_
#endif

#include <complex>
#include <cstdint>

#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace kiln::fft::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <typename D>
struct Complex {
  using T = hn::TFromD<D>;
  using V = hn::Vec<D>;
  static constexpr int64_t kLanes = hn::MaxLanes(D());

  static HWY_INLINE Complex Splat(const std::complex<T>& value) {
    return {hn::Set(D(), value.real()), hn::Set(D(), value.imag())};
  }

  // To and from memory in which the parts alternate.
  static HWY_INLINE Complex Load(const T* from) {
    if constexpr (kLanes == 1) {
      return {hn::Set(D(), from[0]), hn::Set(D(), from[1])};
    } else {
      const V low = hn::LoadU(D(), from), high = hn::LoadU(D(), from + kLanes);
      return {hn::ConcatEven(D(), high, low), hn::ConcatOdd(D(), high, low)};
    }
  }
  HWY_INLINE void Store(T* to) const {
    if constexpr (kLanes == 1) {
      to[0] = hn::GetLane(re);
      to[1] = hn::GetLane(im);
    } else {
      hn::StoreU(hn::InterleaveWholeLower(D(), re, im), D(), to);
      hn::StoreU(hn::InterleaveWholeUpper(D(), re, im), D(), to + kLanes);
    }
  }

  HWY_INLINE Complex operator+(Complex other) const { return {hn::Add(re, other.re), hn::Add(im, other.im)}; }
  HWY_INLINE Complex operator-(Complex other) const { return {hn::Sub(re, other.re), hn::Sub(im, other.im)}; }
  HWY_INLINE Complex operator*(V factor) const { return {hn::Mul(re, factor), hn::Mul(im, factor)}; }
  HWY_INLINE Complex operator*(Complex other) const {
    return {hn::NegMulAdd(im, other.im, hn::Mul(re, other.re)),
            hn::MulAdd(im, other.re, hn::Mul(re, other.im))};
  }
  HWY_INLINE Complex PlusProduct(Complex other, V factor) const {
    return {hn::MulAdd(other.re, factor, re), hn::MulAdd(other.im, factor, im)};
  }
  // The compiler folds these negations into the sums that follow.
  HWY_INLINE Complex Conjugate() const { return {re, Negative(im)}; }
  HWY_INLINE Complex TimesMinusI() const { return {im, Negative(re)}; }
  HWY_INLINE Complex Reversed() const { return {hn::Reverse(D(), re), hn::Reverse(D(), im)}; }

  static HWY_INLINE V Negative(V value) { return hn::Sub(hn::Set(D(), T{-0.0}), value); }

  V re, im;
};

// A slot of a block.
template <typename T>
using Slot = Complex<hn::ScalableTag<T>>;

// With s = low + conj(high) and p = factor * (low - conj(high)), they become s / 2 + p and conj(s / 2 - p).
template <typename D>
HWY_INLINE void UntanglePair(Complex<D>& low, Complex<D>& high, Complex<D> factor) {
  const Complex<D> sum = low + high.Conjugate(), product = (low - high.Conjugate()) * factor;
  const hn::Vec<D> half = hn::Set(D(), 0.5);
  low = product.PlusProduct(sum, half);
  high = {hn::MulSub(sum.re, half, product.re), hn::NegMulAdd(sum.im, half, product.im)};
}

}  // namespace kiln::fft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
