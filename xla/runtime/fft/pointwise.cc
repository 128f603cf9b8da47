#include "xla/runtime/fft/pointwise.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "xla/runtime/fft/pointwise.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "xla/runtime/fft/complex-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kiln::fft::HWY_NAMESPACE {
namespace {

// Calls step(C(), k) with full vectors while they fit, then with single points.
template <typename T, typename Step>
HWY_INLINE void ForEachPoint(int64_t begin, int64_t end, Step step) {
  for (; begin + Slot<T>::kLanes <= end; begin += Slot<T>::kLanes) step(Slot<T>(), begin);
  for (; begin < end; ++begin) step(Complex<hn::CappedTag<T, 1>>(), begin);
}

template <typename T>
void Multiply(const T* in, bool conjugate, const T* factors, T* out, int64_t begin, int64_t end) {
  ForEachPoint<T>(begin, end, [=]<typename C>(C, int64_t k) HWY_ATTR {
    const C point = C::Load(in + 2 * k);
    ((conjugate ? point.Conjugate() : point) * C::Load(factors + 2 * k)).Store(out + 2 * k);
  });
}

template <typename T>
void Untangle(const T* in, int64_t half, const T* factors, T* out, int64_t begin, int64_t end) {
  ForEachPoint<T>(begin, end, [=]<typename C>(C, int64_t k) HWY_ATTR {
    const int64_t opposite = half - k - (C::kLanes - 1);
    C low = C::Load(in + 2 * k), high = C::Load(in + 2 * opposite).Reversed();
    UntanglePair(low, high, C::Load(factors + 2 * k));
    low.Store(out + 2 * k);
    high.Reversed().Store(out + 2 * opposite);
  });
}

}  // namespace
}  // namespace kiln::fft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kiln::fft {

template <typename T>
void MultiplyPoints(const std::complex<T>* in, bool conjugate, const std::complex<T>* factors,
                    std::complex<T>* out, int64_t begin, int64_t end) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(Multiply<T>)
  (reinterpret_cast<const T*>(in), conjugate, reinterpret_cast<const T*>(factors), reinterpret_cast<T*>(out),
   begin, end);
}

template <typename T>
void UntanglePoints(const std::complex<T>* in, int64_t half, const std::complex<T>* factors,
                    std::complex<T>* out, int64_t begin, int64_t end) {
  HWY_EXPORT_AND_DYNAMIC_DISPATCH_T(Untangle<T>)
  (reinterpret_cast<const T*>(in), half, reinterpret_cast<const T*>(factors), reinterpret_cast<T*>(out),
   begin, end);
}

template decltype(MultiplyPoints<float>) MultiplyPoints<float>;
template decltype(MultiplyPoints<double>) MultiplyPoints<double>;
template decltype(UntanglePoints<float>) UntanglePoints<float>;
template decltype(UntanglePoints<double>) UntanglePoints<double>;

}  // namespace kiln::fft
#endif
