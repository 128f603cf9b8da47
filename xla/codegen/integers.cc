#include "xla/codegen/integers.h"

#include <cstdint>
#include <optional>

namespace kiln {
namespace {

using math::Expr;
using math::Exprs;

// Whether LLVM can divide by `y` with no guards, and does so by multiplying.
bool IsPlainDivisor(Expr y) {
  const std::optional<int64_t> known = y.integer_constant();
  return known && *known != 0 && (y.is_unsigned() || *known != -1);
}

// The quotient, but x where y is zero.
Expr GuardedQuotient(Expr x, Expr y) {
  Expr is_unsafe = y == 0;
  if (!x.is_unsigned()) is_unsafe = is_unsafe | ((y == -1) & (x == uint64_t{1} << (x.width() - 1)));
  const Expr divisor = Select(is_unsafe, 1, y);
  if (x.lanes() == 1 || x.width() == 64) return x / divisor;
  // Vector units divide only floats. With this many bits to spare, rounding never crosses an integer.
  const int width = x.width() == 32 ? 64 : 32;
  const Expr quotient =
      ToInteger(ToFloat(x, width) / ToFloat(divisor, width), 32, x.is_unsigned() && width == 64);
  return ToInteger(quotient, x.width(), x.is_unsigned());
}

Expr KnownPower(Expr base, uint64_t exponent) {
  if (exponent < 2) return exponent == 0 ? base.Like(1) : base;
  const Expr root = KnownPower(base, exponent / 2);
  return exponent % 2 == 0 ? root * root : root * root * base;
}

Expr IsInRange(Expr amount, int bits) { return amount.AsUnsigned() < bits; }

}  // namespace

Expr Wrap(Expr x, int bits) {
  const int spare = x.width() - bits;
  if (spare == 0) return x;
  return x.is_unsigned() ? x & ((1 << bits) - 1) : x << spare >> spare;
}

Expr IntegerQuotient(Expr x, Expr y) {
  return IsPlainDivisor(y) ? x / y : Select(y == 0, -1, GuardedQuotient(x, y));
}

Expr IntegerRemainder(Expr x, Expr y) { return IsPlainDivisor(y) ? x % y : x - GuardedQuotient(x, y) * y; }

Expr IntegerPower(Expr base, Expr exponent) {
  if (const std::optional<int64_t> known = exponent.integer_constant(); known && *known >= 0) {
    return KnownPower(base, *known);
  }
  // Only the parity of a negative exponent matters.
  const Expr is_negative = exponent < 0;
  const Expr count = Select(is_negative, exponent & 1, exponent).AsUnsigned();
  const Expr power = math::Iterate({base.Like(1), base, count}, [](const Exprs& state) {
    const Expr product = state[0], square = state[1], rest = state[2] >> 1;
    return math::Iteration{{Select((state[2] & 1) != 0, product * square, product), square * square, rest},
                           rest != 0};
  })[0];
  return Select(is_negative & (Abs(base) != 1), 0, power);
}

Expr ShiftLeft(Expr x, Expr amount, int bits) { return Select(IsInRange(amount, bits), x << amount, 0); }

Expr ShiftRightLogical(Expr x, Expr amount, int bits) {
  return Select(IsInRange(amount, bits), Wrap(x.AsUnsigned(), bits) >> amount, 0);
}

Expr ShiftRightArithmetic(Expr x, Expr amount, int bits) {
  return Wrap(x.AsUnsigned(false), bits) >> Select(IsInRange(amount, bits), amount, bits - 1);
}

}  // namespace kiln
