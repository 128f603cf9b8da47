#include "xla/passes/relax_float_rules.h"

#include <cmath>
#include <optional>

#include "xla/hlo/pattern.h"
#include "xla/hlo/rewrite.h"

namespace kiln {
namespace {

using pattern::AnyOrder;
using pattern::AnySplat;
using pattern::Both;
using pattern::Either;
using pattern::Match;
using pattern::Op;
using pattern::Same;
using pattern::Splat;
using enum Opcode;
using Direction = Comparison::Direction;

// Each family of rules returns what replaces `value`, or a null value.

Value Reassociate(Builder& builder, Value value) {
  Value x, y;
  // x + 0 => x, though -0 + 0 is +0.
  if (Match(value, AnyOrder(kAdd, &x, Splat(0)))) return x;
  // (x + y) - y => x, and (x - y) + y => x.
  if (Match(value, Op(kSubtract, AnyOrder(kAdd, &x, &y), Same(&y)))) return x;
  if (Match(value, AnyOrder(kAdd, Op(kSubtract, &x, &y), Same(&y)))) return x;
  // (x + a) + b => x + (a + b), and likewise for products, if the new constant neither overflows nor
  // vanishes.
  Literal a, b;
  for (const Opcode opcode : {kAdd, kMultiply}) {
    if (!Match(value, AnyOrder(opcode, AnyOrder(opcode, &x, AnySplat(&a)), AnySplat(&b)))) continue;
    const double both = opcode == kAdd ? a.GetDouble(0) + b.GetDouble(0) : a.GetDouble(0) * b.GetDouble(0);
    if (opcode == kAdd && both == 0) return x;
    if (std::isnormal(static_cast<float>(both))) {
      return builder.Binary(opcode, x, builder.Splat(x.shape(), both));
    }
  }
  return {};
}

// What `comparison` gives if its operands are known to be equal, or to differ. Null if it tests their order.
Value Decided(Builder& builder, Value comparison, bool are_equal) {
  const Direction direction = comparison->get<Comparison>().direction;
  if (direction != Direction::kEq && direction != Direction::kNe) return {};
  return builder.Splat(comparison.shape(), (direction == Direction::kEq) == are_equal ? 1 : 0);
}

Value AssumeNoNans(Builder& builder, Value value) {
  Value x;
  // x == x => true.
  if (Match(value, Op(kCompare, &x, Same(&x)))) return Decided(builder, value, /*are_equal=*/true);
  // x - x => 0, and x * 0 => 0. An infinite x would give a NaN too.
  if (Match(value, Either(Op(kSubtract, &x, Same(&x)), AnyOrder(kMultiply, &x, Splat(0))))) {
    return builder.Splat(value.shape(), 0);
  }
  return {};
}

Value AssumeNoInfinities(Builder& builder, Value value) {
  Value x;
  // x == inf => false.
  if (Match(value, AnyOrder(kCompare, &x, Either(Splat(INFINITY), Splat(-INFINITY))))) {
    return Decided(builder, value, /*are_equal=*/false);
  }
  // is_finite(x) => x == x.
  if (Match(value, Op(kIsFinite, &x))) return builder.Compare(Direction::kEq, x, x);
  return {};
}

Value MultiplyByReciprocal(Builder& builder, Value value) {
  Value x, y, repeated;
  // x / sqrt(y) => x * rsqrt(y).
  if (Match(value, Op(kDivide, &x, Op(kSqrt, &y)))) {
    return builder.Binary(kMultiply, x, builder.Unary(kRsqrt, y));
  }
  // x / broadcast(y) => x * broadcast(1 / y).
  if (Match(value, Op(kDivide, &x, Both(&repeated, Op(kBroadcast, &y)))) &&
      y.shape().element_count() < x.shape().element_count()) {
    const Value reciprocal = builder.Binary(kDivide, builder.Splat(y.shape(), 1), y);
    return builder.Binary(kMultiply, x,
                          builder.Broadcast(reciprocal, x.dimensions(), repeated->get<Axes>().values));
  }
  return {};
}

}  // namespace

absl::StatusOr<bool> RelaxFloatRules(Module& module, const Options& options) {
  if (!options.cpu_enable_fast_math) return false;
  return Rewrite(module, [&](Builder& builder, Instruction& instruction) -> std::optional<Values> {
    if (!IsElementwise(instruction.opcode) || !IsFloat(instruction.operands[0].type())) return std::nullopt;
    const Value value = instruction.result();
    // In a narrow type, a new constant or a reciprocal would too often be out of range.
    const bool is_wide = !IsNarrowFloat(instruction.operands[0].type());
    Value result;
    if (is_wide) result = Reassociate(builder, value);
    if (!result && !options.cpu_fast_math_honor_nans) result = AssumeNoNans(builder, value);
    if (!result && !options.cpu_fast_math_honor_infs) result = AssumeNoInfinities(builder, value);
    if (!result && !options.cpu_fast_math_honor_division && is_wide) {
      result = MultiplyByReciprocal(builder, value);
    }
    return result ? std::optional(Values{result}) : std::nullopt;
  });
}

}  // namespace kiln
