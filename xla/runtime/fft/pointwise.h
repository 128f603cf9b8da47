// The steps around the transform of one long line, vectorised along it.
#pragma once

#include <complex>
#include <cstdint>

namespace kiln::fft {

// out[k] = in[k] * factors[k] for begin <= k < end, with in[k] conjugated if so asked. `out` may be `in`.
template <typename T>
void MultiplyPoints(const std::complex<T>* in, bool conjugate, const std::complex<T>* factors,
                    std::complex<T>* out, int64_t begin, int64_t end);

// Untangles points k and half - k for begin <= k < end <= half / 2 + 1. `out` may be `in`.
template <typename T>
void UntanglePoints(const std::complex<T>* in, int64_t half, const std::complex<T>* factors,
                    std::complex<T>* out, int64_t begin, int64_t end);

}  // namespace kiln::fft
