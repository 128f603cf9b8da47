// How lengths are taken apart.
#pragma once

#include <cstdint>
#include <functional>
#include <numeric>
#include <span>
#include <vector>

namespace kiln::fft {

inline int64_t ProductOf(std::span<const int64_t> factors) {
  return std::reduce(factors.begin(), factors.end(), int64_t{1}, std::multiplies());
}

// For each prime that divides `length`, radices whose product is its power, in the order of their passes.
std::vector<std::vector<int64_t>> Radices(int64_t length);

// True if no prime factor exceeds kMaxRadix.
bool IsSmooth(int64_t length);

// The length of at least `minimum` that is estimated to be the fastest.
int64_t FastLength(int64_t minimum);

// The divisor of `length` that, as the first length of a four-step transform, wastes the fewest of `lanes`.
int64_t FourStepDivisor(int64_t length, int64_t lanes);

}  // namespace kiln::fft
