// Matches a value against the shape of an expression:
//
//   Value x, y;
//   Match(value, AnyOrder(Opcode::kAdd, &x, Op(Opcode::kNegate, &y)))     x + -y, or -y + x
//   Match(value, Op(Opcode::kDivide, &x, Op(Opcode::kAbs, Same(&x))))     x / |x|
//   Match(value, AnyOrder(Opcode::kMultiply, &x, Splat(1)))               x * 1
//
// A Value* is a pattern that captures anything, and a Value one that matches only itself. Matching goes left
// to right and backtracks, so Same and Where see earlier captures. After a failure, captures mean nothing.
#pragma once

#include <optional>

#include "absl/functional/function_ref.h"
#include "xla/hlo/ir.h"

namespace kiln {

// The scalar that fills `value`, if that is a uniform constant, or a broadcast or rearrangement of one.
std::optional<Literal> SplatOf(Value value);
// Whether `value` is filled with exactly `number`. For floating-point types, 0.0 and -0.0 differ.
bool IsSplatOf(Value value, double number);

namespace pattern {

// What is left to match. A pattern is a function (Value, Rest) -> bool that calls it for each way it fits.
using Rest = absl::FunctionRef<bool()>;

inline bool Try(Value* capture, Value value, Rest rest) {
  *capture = value;
  return rest();
}
inline bool Try(Value expected, Value value, Rest rest) { return value == expected && rest(); }
bool Try(const auto& pattern, Value value, Rest rest) { return pattern(value, rest); }

inline bool TryEach(const Value*, Rest rest) { return rest(); }
bool TryEach(const Value* values, Rest rest, const auto& first, const auto&... others) {
  return Try(first, *values, [&] { return TryEach(values + 1, rest, others...); });
}

bool Match(Value value, const auto& pattern) {
  return Try(pattern, value, [] { return true; });
}

// Any value of which `holds` is true.
auto Where(auto holds) {
  return [=](Value value, Rest rest) { return holds(value) && rest(); };
}

inline auto Any() {
  return Where([](Value) { return true; });
}

// The value that an earlier part of the pattern captured.
inline auto Same(const Value* captured) {
  return Where([=](Value value) { return value == *captured; });
}

inline auto Splat(double number) {
  return Where([=](Value value) { return IsSplatOf(value, number); });
}

// Any uniform constant; captures its scalar.
inline auto AnySplat(Literal* scalar) {
  return Where([=](Value value) {
    const std::optional<Literal> splat = SplatOf(value);
    if (splat) *scalar = *splat;
    return splat.has_value();
  });
}

// A result of `opcode`. Its operands must match those given, unless none are.
auto Op(Opcode opcode, auto... operands) {
  return [=](Value value, Rest rest) {
    if (value->opcode != opcode) return false;
    if (sizeof...(operands) > 0 && sizeof...(operands) != value->operands.size()) return false;
    return TryEach(value->operands.data(), rest, operands...);
  };
}

// A binary operation, with its operands either way round. `first` is always matched first.
auto AnyOrder(Opcode opcode, auto first, auto second) {
  return [=](Value value, Rest rest) {
    if (value->opcode != opcode || value->operands.size() != 2) return false;
    const Value swapped[] = {value->operands[1], value->operands[0]};
    return TryEach(value->operands.data(), rest, first, second) || TryEach(swapped, rest, first, second);
  };
}

auto Either(auto... alternatives) {
  return [=](Value value, Rest rest) { return (Try(alternatives, value, rest) || ...); };
}

// Both(&sum, Op(Opcode::kAdd, ...)) captures an inner node; Both(Op(...), Where(...)) adds a condition.
auto Both(auto first, auto second) {
  return [=](Value value, Rest rest) { return Try(first, value, [&] { return Try(second, value, rest); }); };
}

// `operand`, with or without a unary operation around it.
auto Maybe(Opcode opcode, auto operand) { return Either(Op(opcode, operand), operand); }

}  // namespace pattern
}  // namespace kiln
