#pragma once

#include <complex>
#include <cstdint>
#include <vector>

namespace kiln::fft {

// The tables of Bluestein's algorithm. With F the forward transform of spectrum.size() points and R the
// reversal k -> -k, the transform of x is chirp * R F(spectrum * F(chirp * x)), padded and cropped.
template <typename T>
struct Chirp {
  Chirp(int64_t length, bool inverse);

  static int64_t PaddedLength(int64_t length);

  std::vector<std::complex<T>> chirp, spectrum;
};

}  // namespace kiln::fft
