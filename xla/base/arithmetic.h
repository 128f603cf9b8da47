// Integer division that says how it rounds. Divisors are positive.
#pragma once

#include <cstdint>

namespace kiln {

constexpr int64_t FloorDivide(int64_t value, int64_t divisor) {
  return value / divisor - (value % divisor < 0 ? 1 : 0);
}
constexpr int64_t FloorModulo(int64_t value, int64_t divisor) {
  return value - FloorDivide(value, divisor) * divisor;
}
constexpr int64_t CeilDivide(int64_t value, int64_t divisor) { return -FloorDivide(-value, divisor); }
constexpr int64_t RoundUp(int64_t value, int64_t multiple) { return CeilDivide(value, multiple) * multiple; }

}  // namespace kiln
