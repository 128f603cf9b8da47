// Identities of elementwise operations. Those that fail for some float, such as x + 0 => x at -0 and
// x * 0 => 0 at infinity, apply only to integers.
#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "xla/hlo/pattern.h"
#include "xla/passes/queries.h"
#include "xla/passes/simplify_rules.h"

namespace kiln::simplify {
namespace {

using pattern::Any;
using pattern::AnyOrder;
using pattern::Both;
using pattern::Match;
using pattern::Op;
using pattern::Splat;
using pattern::Where;
using enum Opcode;
using Direction = Comparison::Direction;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// The operand of `value` if it is the result of `opcode`.
Value Under(Opcode opcode, Value value) { return value->opcode == opcode ? value->operands[0] : Value{}; }

// Whether `value` is a splat of the greatest or least value of its type, NaN aside.
bool IsExtreme(Value value, bool greatest) {
  const ElementType type = value.type();
  if (IsFloat(type)) return IsSplatOf(value, greatest ? kInfinity : -kInfinity);
  if (type == ElementType::kPred) return IsSplatOf(value, greatest);
  return SplatOf(value) && SplatOf(value) == Literal::Scalar(type, greatest ? kInfinity : -kInfinity);
}

bool IsAllOnes(Value value) { return IsSigned(value.type()) ? IsSplatOf(value, -1) : IsExtreme(value, true); }

// A sum is -0 only if all its terms are.
bool IsNeverNegativeZero(Value value) {
  while (value->opcode == kReshape || value->opcode == kBroadcast) value = value->operands[0];
  return Match(value, AnyOrder(kAdd, Splat(0), Any())) ||
         (Match(value, Op(kReduce, Any(), Splat(0))) && BinaryOpcodeOf(*value->regions[0]) == kAdd);
}

// Whether converting from one type to the other keeps every value, and how it converts further.
bool IsWidening(ElementType from, ElementType to) {
  if (from == ElementType::kPred) return IsInteger(to) || BitWidth(to) >= 16;
  if (IsFloat(from)) return IsFloat(to) && BitWidth(to) >= 32 && BitWidth(to) > BitWidth(from);
  return IsInteger(from) && IsInteger(to) && BitWidth(to) > BitWidth(from) &&
         (IsSigned(to) || IsUnsigned(from));
}

Value SimplifyUnary(Builder& builder, const Instruction& instruction) {
  const Value x = instruction.operands[0];
  const ElementType type = instruction.shape().type;
  switch (instruction.opcode) {
    case kNegate:
    case kNot: return Under(instruction.opcode, x);
    case kAbs:
      if (x->opcode == kAbs) return x;
      return x->opcode == kNegate ? builder.Unary(kAbs, x->operands[0]) : Value{};
    case kReal: return IsComplex(x.type()) ? Under(kComplex, x) : x;
    case kImag:
      if (!IsComplex(x.type())) return builder.Splat(x.shape(), 0);
      return x->opcode == kComplex ? x->operands[1] : Value{};
    case kConvert: {
      if (x.type() == type) return x;
      const Value source = Under(kConvert, x);
      return source && IsWidening(source.type(), x.type()) ? builder.Convert(source, type) : Value{};
    }
    case kBitcastConvert: {
      if (x.type() == type) return x;
      const Value source = Under(kBitcastConvert, x);
      return source && source.dimensions() == x.dimensions() ? builder.BitcastConvert(source, type) : Value{};
    }
    default: return {};
  }
}

Value SimplifyAdd(Builder& builder, Value x, Value y) {
  if (IsSplatOf(y, -0.0) || (IsSplatOf(y, 0) && IsNeverNegativeZero(x))) return x;
  if (Value negated = Under(kNegate, y)) return builder.Binary(kSubtract, x, negated);
  if (Value negated = Under(kNegate, x)) return builder.Binary(kSubtract, y, negated);
  Value term, offset;
  if (IsInteger(x.type()) && SplatOf(y) && Match(x, AnyOrder(kAdd, Both(&offset, Where(SplatOf)), &term))) {
    return builder.Binary(kAdd, term, builder.Binary(kAdd, offset, y));
  }
  return JoinPaddedPieces(builder, x, y);
}

// The reciprocal of a power of two is exact, so long as neither is denormal.
Value SimplifyDivide(Builder& builder, Value x, Value y) {
  if (IsSplatOf(y, 1)) return x;
  const std::optional<Literal> divisor = SplatOf(y);
  if (!divisor || !IsFloat(x.type())) return {};
  int exponent = 0;
  const double value = divisor->GetDouble(0);
  if (std::fabs(std::frexp(value, &exponent)) != 0.5 || std::abs(exponent) > 120) return {};
  if (Literal::Scalar(x.type(), 1 / value).GetDouble(0) != 1 / value) return {};
  return builder.Binary(kMultiply, x, builder.Splat(x.shape(), 1 / value));
}

// Each replacement is one correctly rounded operation.
Value SimplifyPower(Builder& builder, Value x, Value y) {
  const Shape& shape = x.shape();
  if (IsSplatOf(y, 0)) return builder.Splat(shape, 1);
  if (IsSplatOf(y, 1)) return x;
  if (IsSplatOf(y, 2)) return builder.Binary(kMultiply, x, x);
  if (!IsFloat(shape.type) || BitWidth(shape.type) < 16) return {};
  if (IsSplatOf(y, -1)) return builder.Binary(kDivide, builder.Splat(shape, 1), x);
  if (!IsSplatOf(y, 0.5)) return {};
  // Unlike the square root, the power is +0 at -0 and infinite at -infinity.
  return builder.Select(builder.Compare(Direction::kEq, x, builder.Splat(shape, -kInfinity)),
                        builder.Splat(shape, kInfinity), builder.Unary(kAbs, builder.Unary(kSqrt, x)));
}

// Decides the tests with which JAX wraps negative indices and masks those out of bounds.
Value CompareIotaWithSplat(Builder& builder, const Instruction& compare) {
  const Value iota = ExpansionOf(compare.operands[0]).source;
  const std::optional<Literal> bound = SplatOf(compare.operands[1]);
  if (iota->opcode != kIota || !bound || !IsInteger(iota.type()) || BitWidth(iota.type()) < 32) return {};
  const double last = iota.dimensions()[iota->get<Axis>().value] - 1, limit = bound->GetDouble(0);
  if (last > std::numeric_limits<int32_t>::max()) return {};
  const auto decided = [&](bool always, bool never) {
    return always || never ? builder.Splat(compare.shape(), always) : Value{};
  };
  switch (compare.get<Comparison>().direction) {
    case Direction::kLt: return decided(last < limit, 0 >= limit);
    case Direction::kLe: return decided(last <= limit, 0 > limit);
    case Direction::kGt: return decided(0 > limit, last <= limit);
    case Direction::kGe: return decided(0 >= limit, last < limit);
    default: return {};
  }
}

Value SimplifyCompare(Builder& builder, const Instruction& compare) {
  const Value x = compare.operands[0], y = compare.operands[1];
  const Direction direction = compare.get<Comparison>().direction;
  if (x == y && !IsFloat(x.type())) {
    return builder.Splat(compare.shape(), direction == Direction::kEq || direction == Direction::kLe ||
                                              direction == Direction::kGe);
  }
  return CompareIotaWithSplat(builder, compare);
}

Value SimplifyBinary(Builder& builder, const Instruction& instruction) {
  const Opcode opcode = instruction.opcode;
  Value x = instruction.operands[0], y = instruction.operands[1];
  if (IsCommutative(opcode) && SplatOf(x)) std::swap(x, y);
  // A complex one has an imaginary zero, which turns infinities into NaNs and changes the signs of zeros.
  if (IsComplex(x.type())) return {};
  const bool is_float = IsFloat(x.type());
  switch (opcode) {
    case kAdd: return SimplifyAdd(builder, x, y);
    case kSubtract:
      if (IsSplatOf(y, 0)) return x;
      if (x == y && !is_float) return builder.Splat(x.shape(), 0);
      return y->opcode == kNegate ? builder.Binary(kAdd, x, y->operands[0]) : Value{};
    case kMultiply:
      if (IsSplatOf(y, 1)) return x;
      if (IsSplatOf(y, -1)) return builder.Unary(kNegate, x);
      return IsSplatOf(y, 0) && !is_float ? y : Value{};
    case kDivide: return SimplifyDivide(builder, x, y);
    case kPower: return SimplifyPower(builder, x, y);
    case kMaximum:
    case kMinimum: return x == y || IsExtreme(y, /*greatest=*/opcode == kMinimum) ? x : Value{};
    case kAnd: return x == y || IsAllOnes(y) ? x : IsSplatOf(y, 0) ? y : Value{};
    case kOr: return x == y || IsSplatOf(y, 0) ? x : IsAllOnes(y) ? y : Value{};
    case kXor: return x == y ? builder.Splat(x.shape(), 0) : IsSplatOf(y, 0) ? x : Value{};
    case kShiftLeft:
    case kShiftRightArithmetic:
    case kShiftRightLogical: return IsSplatOf(y, 0) ? x : Value{};
    case kComplex: {
      const Value z = Under(kReal, x);
      return z && z == Under(kImag, y) && IsComplex(z.type()) ? z : Value{};
    }
    case kCompare: return SimplifyCompare(builder, instruction);
    default: return {};
  }
}

Value SimplifySelect(Builder& builder, Value condition, Value on_true, Value on_false) {
  if (on_true == on_false || IsSplatOf(condition, 1)) return on_true;
  if (IsSplatOf(condition, 0)) return on_false;
  if (Value opposite = Under(kNot, condition)) return builder.Select(opposite, on_false, on_true);
  if (on_true.type() == ElementType::kPred && IsSplatOf(on_true, 1) && IsSplatOf(on_false, 0)) {
    return condition;
  }
  return {};
}

}  // namespace

Value SimplifyElementwise(Builder& builder, const Instruction& instruction) {
  const Values& operands = instruction.operands;
  // This type has no sign, so a negation makes a NaN and cannot be undone.
  const auto is_lossy = [](Value value) {
    return value->opcode == kNegate && value.type() == ElementType::kF8E8M0FNU;
  };
  if (std::ranges::any_of(operands, is_lossy)) return {};
  if (operands.size() == 1) return SimplifyUnary(builder, instruction);
  if (operands.size() == 2) return SimplifyBinary(builder, instruction);
  return instruction.opcode == kSelect ? SimplifySelect(builder, operands[0], operands[1], operands[2])
                                       : Value{};
}

}  // namespace kiln::simplify
