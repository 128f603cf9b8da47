#include "xla/runtime/fft/factors.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "xla/base/arithmetic.h"
#include "xla/runtime/fft/line_plan.h"

namespace kiln::fft {
namespace {

// Few passes, with exponents as even as possible and the largest last. Only the last two may have radix 16:
// at the strides of earlier ones, that many points would compete for one cache set.
std::vector<int64_t> RadicesOfPower(int64_t prime, int64_t exponent) {
  int64_t passes = CeilDivide(exponent, prime == 2 ? 4 : prime == 3 ? 2 : 1);
  if (prime == 2 && exponent > 8) passes = 2 + CeilDivide(exponent - 8, 3);
  std::vector<int64_t> radices;
  for (; passes > 0; --passes) {
    int64_t radix = 1;
    for (int64_t share = exponent / passes; share > 0; --share, --exponent) radix *= prime;
    radices.push_back(radix);
  }
  return radices;
}

// Roughly the cycles that a block takes.
double Cost(int64_t length) {
  double per_point = 4;  // In and out.
  for (const std::vector<int64_t>& radices : Radices(length)) {
    for (int64_t radix : radices) per_point += radix % 2 == 0 ? 2 + radix / 12.0 : 1.5 + radix / 4.0;
    per_point += radices.size() - 1;  // Twiddle factors.
  }
  return per_point * length;
}

}  // namespace

std::vector<std::vector<int64_t>> Radices(int64_t length) {
  std::vector<std::vector<int64_t>> radices;
  for (int64_t prime = 2; length > 1; ++prime) {
    if (prime * prime > length) prime = length;
    int64_t exponent = 0;
    for (; length % prime == 0; length /= prime) ++exponent;
    if (exponent > 0) radices.push_back(RadicesOfPower(prime, exponent));
  }
  return radices;
}

bool IsSmooth(int64_t length) { return length == 1 || Radices(length).back().back() <= kMaxRadix; }

int64_t FastLength(int64_t minimum) {
  std::pair<double, int64_t> best = {std::numeric_limits<double>::infinity(), 0};
  for (int64_t sevens : {1, 7}) {
    for (int64_t fives = sevens; fives <= 25 * sevens; fives *= 5) {
      for (int64_t threes = fives; threes <= 27 * fives; threes *= 3) {
        int64_t length = threes;
        while (length < minimum) length *= 2;
        best = std::min(best, {Cost(length), length});
      }
    }
  }
  return best.second;
}

int64_t FourStepDivisor(int64_t length, int64_t lanes) {
  std::pair<double, int64_t> best = {std::numeric_limits<double>::infinity(), 0};
  for (int64_t small = 1; small * small <= length; ++small) {
    if (length % small != 0) continue;
    const int64_t large = length / small;
    const double cost = Cost(small) * CeilDivide(large, lanes) + Cost(large) * CeilDivide(small, lanes);
    // Larger blocks fall out of faster caches.
    best = std::min(best, {cost * (1 + large / 4096.0), large});
  }
  return best.second;
}

}  // namespace kiln::fft
