#include "xla/runtime/fft/chirp.h"

#include <new>

#include "xla/runtime/fft/factors.h"
#include "xla/runtime/fft/transform.h"
#include "xla/runtime/fft/unit_roots.h"

namespace kiln::fft {

template <typename T>
int64_t Chirp<T>::PaddedLength(int64_t length) {
  // The filter is symmetric, so its two ends may coincide.
  return FastLength(2 * length - 2);
}

template <typename T>
Chirp<T>::Chirp(int64_t length, bool inverse) : chirp(length) {
  const int64_t padded = PaddedLength(length);
  const UnitRoots<double> roots(2 * length);
  std::vector<std::complex<double>> filter(padded), transformed(padded);
  for (int64_t k = 0, square = 0; k < length; ++k) {
    const std::complex<double> root = inverse ? std::conj(roots[square]) : roots[square];
    chirp[k] = std::complex<T>(root);
    filter[k] = filter[k == 0 ? 0 : padded - k] = std::conj(root);
    square += 2 * k + 1;
    if (square >= 2 * length) square -= 2 * length;
  }
  // Being symmetric, the filter has one transform in both directions, and the inverse brings 1 / padded.
  const int64_t dimensions[] = {padded}, axes[] = {0};
  const auto transform =
      Transform::For({dimensions, axes, /*is_real=*/false, /*is_double=*/true, /*inverse=*/true});
  // A lack of memory is reported as the vectors above report it. This file has no `throw`, for native output.
  if (!transform->Run(filter.data(), transformed.data(), /*threaded=*/true)) std::__throw_bad_alloc();
  spectrum = std::vector<std::complex<T>>(transformed.begin(), transformed.end());
}

template struct Chirp<float>;
template struct Chirp<double>;

}  // namespace kiln::fft
