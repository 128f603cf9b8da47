#include "xla/runtime/fft/unit_roots.h"

#include <bit>
#include <cstdlib>
#include <numbers>

namespace kiln::fft {

template <typename T>
UnitRoots<T>::UnitRoots(int64_t order)
    : order_(order), fine_bits_(std::bit_width(static_cast<uint64_t>(order)) / 2) {
  const Wide step = std::numbers::pi_v<Wide> / (2 * order);
  const int64_t fine_count = int64_t{1} << fine_bits_;
  for (int64_t i = 0; i < fine_count; ++i) fine_.push_back(std::polar(Wide{1}, -step * i));
  for (int64_t i = 0; i <= order / 2; i += fine_count) coarse_.push_back(std::polar(Wide{1}, -step * i));
}

template <typename T>
std::complex<T> UnitRoots<T>::operator[](int64_t power) const {
  int quarter_turns = 0;
  int64_t rest = 4 * power;
  for (; 2 * rest > order_; rest -= order_) ++quarter_turns;
  const int64_t steps = std::abs(rest);
  const std::complex<Wide>&a = fine_[steps & (fine_.size() - 1)], &b = coarse_[steps >> fine_bits_];
  T real = a.real() * b.real() - a.imag() * b.imag();
  T imag = a.real() * b.imag() + a.imag() * b.real();
  if (rest < 0) imag = -imag;
  if (quarter_turns & 2) real = -real, imag = -imag;
  return quarter_turns & 1 ? std::complex<T>(imag, -real) : std::complex<T>(real, imag);
}

template class UnitRoots<float>;
template class UnitRoots<double>;

}  // namespace kiln::fft
