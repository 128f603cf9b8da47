#pragma once

#include <complex>
#include <cstdint>
#include <type_traits>
#include <vector>

namespace kiln::fft {

// The powers of exp(-2 pi i / order), each the product of two table entries of more precision than T. The
// tables take O(sqrt(order)) to make, and multiples of a quarter turn are exact.
template <typename T>
class UnitRoots {
 public:
  explicit UnitRoots(int64_t order);

  std::complex<T> operator[](int64_t power) const;  // 0 <= power < order

 private:
  using Wide = std::conditional_t<std::is_same_v<T, float>, double, long double>;

  int64_t order_;
  int fine_bits_;
  // The first eighth of a turn, in steps of 1 / (4 order) turns and in steps of fine_.size() of those.
  std::vector<std::complex<Wide>> fine_, coarse_;
};

}  // namespace kiln::fft
