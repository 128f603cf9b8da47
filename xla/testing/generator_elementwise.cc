// Elementwise operations that are correctly rounded.
#include <algorithm>
#include <cmath>

#include "xla/testing/generator.h"

namespace kiln {
namespace {

using enum Opcode;
using Direction = Comparison::Direction;

Opcode OneThatAccepts(Random& random, ElementType type, std::initializer_list<Opcode> opcodes) {
  std::vector<Opcode> valid;
  for (Opcode opcode : opcodes) {
    if (SignatureOf(opcode).Accepts(type)) valid.push_back(opcode);
  }
  return random.Among(valid);
}

Opcode AnyBinary(Random& random, ElementType type) {
  if (random.OneIn(3)) return OneThatAccepts(random, type, {kAdd, kSubtract, kMultiply});
  return OneThatAccepts(random, type,
                        {kAdd, kDivide, kRemainder, kMaximum, kMinimum, kPower, kComplex, kAnd, kOr, kXor,
                         kShiftLeft, kShiftRightArithmetic, kShiftRightLogical});
}

// Whether a GPU's library may compute `value` in the same call as a product.
bool MayBeEpilogue(Value value, int depth = 0) {
  if (value->opcode == kDot) return true;
  const bool is_linear = std::ranges::count(
      std::initializer_list{kAdd, kSubtract, kMultiply, kNegate, kConvert, kTranspose, kReshape},
      value->opcode);
  return is_linear && depth < 8 &&
         std::ranges::any_of(
             value->operands, [&](Value operand) { return MayBeEpilogue(operand, depth + 1); });
}

}  // namespace

Value Generator::Unary(Value x) {
  const ElementType type = x.type();
  if (IsComplex(type)) return Keep(builder_.Unary(random_.Among({kNegate, kReal, kImag}), x), BoundOf(x));
  const Opcode opcode = OneThatAccepts(
      random_, type,
      {kAbs, kNegate, kSign, kNot, kPopulationCount, kCountLeadingZeros, kIsFinite, kCeil, kFloor,
       kRoundNearestAwayFromZero, kRoundNearestEven, kSqrt, kReal, kImag, kReducePrecision});
  if (opcode != kReducePrecision)
    return Keep(builder_.Unary(opcode, x), opcode == kSqrt ? kUnbounded : BoundOf(x));
  if (BitWidth(type) < 16) return x;
  const ReducedPrecision precision = {random_.Between(2, 11), random_.Between(0, 24)};
  return Keep(builder_.Infer(opcode, {x}, precision)->result(), 2 * BoundOf(x));
}

Value Generator::Binary(Value x) {
  Value y = random_.OneIn(16) ? x : Like(x.shape());
  if (random_.OneIn(2)) std::swap(x, y);
  return Combine(AnyBinary(random_, x.type()), x, y);
}

// An operation that would not be exact becomes a product.
Value Generator::Combine(Opcode opcode, Value x, Value y) {
  const ElementType type = x.type();
  if (type == ElementType::kPred && opcode == kSubtract) opcode = kXor;
  if (!IsFloat(ComponentType(type))) return Keep(builder_.Binary(opcode, x, y));

  const bool is_inexact = opcode == kPower || (opcode == kDivide && IsComplex(type));
  if (is_inexact || (opcode == kComplex && IsNarrowFloat(type))) opcode = kMultiply;
  if (opcode == kMultiply || opcode == kDivide) {
    // An exact product is the same with and without contraction.
    const bool is_square = x == y;
    x = Bounded(x, 1000);
    y = is_square ? x : Bounded(y, 1000);
  }
  // A library adds its biases to a product in any order.
  if ((opcode == kAdd || opcode == kSubtract) && MayBeEpilogue(x) != MayBeEpilogue(y)) {
    Value& bias = MayBeEpilogue(x) ? y : x;
    bias = Bounded(bias, kLargestExactSum / 4);
  }
  if (opcode == kComplex) x = Finite(Bounded(x, 1e6)), y = Finite(Bounded(y, 1e6));
  double bound = std::max(BoundOf(x), BoundOf(y));
  if (opcode == kAdd || opcode == kSubtract) bound = BoundOf(x) + BoundOf(y);
  if (opcode == kMultiply) bound = BoundOf(x) * BoundOf(y) * (IsComplex(type) ? 2 : 1);
  if (opcode == kDivide) bound = kUnbounded;
  return Keep(builder_.Binary(opcode, x, y), IsNarrowFloat(type) ? 1.25 * bound : bound);
}

// As one operation, or as the two that are contracted.
Value Generator::MultiplyAdd(Value x) {
  if (!IsFloat(x.type())) x = Converted(x, ElementType::kF32);
  const Value y = Like(x.shape()), z = Like(x.shape());
  if (random_.OneIn(2)) {
    const Value product = Combine(kMultiply, x, y);
    return random_.OneIn(2) ? Combine(kSubtract, z, product) : Combine(kSubtract, product, z);
  }
  const Values operands = {Bounded(x, 1000), Bounded(y, 1000), Bounded(z, 1e6)};
  return Keep(builder_.Infer(kMultiplyAdd, operands)->result(),
              1.25 * (BoundOf(operands[0]) * BoundOf(operands[1]) + BoundOf(operands[2])));
}

Value Generator::Choice(Value x) {
  Value y = random_.OneIn(12) ? x : Like(x.shape());
  const Value z = Like(x.shape());
  const double bound = std::max({BoundOf(x), BoundOf(y), BoundOf(z)});
  if (random_.OneIn(4)) return Keep(builder_.Infer(kClamp, {y, x, z})->result(), bound);
  Value condition;
  if (random_.OneIn(4)) {
    condition = Like(x.shape().WithType(ElementType::kPred));
  } else {
    const bool total_order = IsFloat(x.type()) && random_.OneIn(4);
    if (total_order) x = WithOneNan(x), y = WithOneNan(y);
    condition = Keep(builder_.Compare(static_cast<Direction>(random_.Below(6)), x, y, total_order));
    if (random_.OneIn(4)) return condition;
  }
  if (random_.OneIn(16)) {
    const bool first = random_.OneIn(2);
    condition =
        builder_.Select(condition, Number(condition.shape(), first), Number(condition.shape(), !first));
  }
  if (random_.OneIn(5)) condition = builder_.Unary(kNot, condition);
  return Keep(builder_.Select(condition, x, z), bound);
}

// Selects by position: a triangle, or a range that is often all or nothing.
Value Generator::Mask(Value x) {
  const Shape positions = x.shape().WithType(random_.IndexType());
  const int64_t axis = random_.Below(positions.rank()), size = positions.dimensions[axis];
  const Value edge =
      random_.OneIn(3)
          ? builder_.Iota(positions, random_.Below(positions.rank()))
          : Number(positions, random_.Among<int64_t>({-1, 0, 1, size / 2, size - 2, size - 1, size}));
  const Value inside =
      builder_.Compare(static_cast<Direction>(random_.Below(6)), builder_.Iota(positions, axis), edge);
  const Value other = Like(x.shape());
  return Keep(builder_.Select(inside, x, other), std::max(BoundOf(x), BoundOf(other)));
}

Value Generator::Conversion(Value x) {
  const ElementType type = x.type();
  const int width = BitWidth(type);
  if (IsFloat(type) && random_.OneIn(16)) {
    // This type has no zero, so it is only moved.
    const Value positive = builder_.Binary(kMaximum, x, Number(x.shape(), 1));
    Value scale = builder_.Convert(positive, ElementType::kF8E8M0FNU);
    scale = builder_.Transpose(scale, random_.Permutation(x.shape().rank()));
    if (depth_ == 0 && random_.OneIn(2)) Finish(scale);
    return Keep(builder_.Convert(scale, ElementType::kF32));
  }
  if (IsComplex(type) || type == ElementType::kPred || !random_.OneIn(4)) {
    x = Converted(x, random_.Type());
    return random_.OneIn(4) ? Converted(x, random_.OneIn(2) ? type : random_.Type()) : x;
  }
  Value bits = Keep(builder_.BitcastConvert(WithOneNan(x), IntegerType(width, random_.OneIn(2))));
  if (IsFloat(type) && random_.OneIn(3)) return Keep(builder_.BitcastConvert(bits, type), BoundOf(x));
  const int other_width = random_.Among({2, 4, 8, 16, 32, 64});
  if (other_width > width) {
    const int64_t parts = other_width / width, count = x.shape().element_count();
    if (count % parts != 0) return bits;
    bits = builder_.Reshape(bits, {count / parts, parts});
  }
  return Keep(builder_.BitcastConvert(bits, IntegerType(other_width, random_.OneIn(2))));
}

// The left side of a rule of the simplifier, or a near miss.
Value Generator::Identity(Value x) {
  const Shape& shape = x.shape();
  const auto unary = [&](Opcode opcode, Value operand) {
    return Keep(builder_.Unary(opcode, operand), BoundOf(operand));
  };
  if (IsComplex(shape.type) && random_.OneIn(2)) {
    const Value real = unary(kReal, x), imaginary = unary(random_.OneIn(4) ? kReal : kImag, x);
    const Value z = Keep(builder_.Binary(kComplex, real, imaginary), BoundOf(x));
    return random_.OneIn(2) ? z : unary(random_.Among({kReal, kImag}), z);
  }
  switch (random_.Below(6)) {
    case 0: {
      const auto any = [&] {
        return IsComplex(shape.type) ? kNegate : OneThatAccepts(random_, shape.type, {kNegate, kNot, kAbs});
      };
      return unary(any(), unary(any(), x));
    }
    case 1: {
      const Value negated = unary(shape.type == ElementType::kPred ? kNot : kNegate, x), y = Like(shape);
      const Opcode opcode = random_.Among({kAdd, kSubtract});
      return random_.OneIn(2) ? Combine(opcode, y, negated) : Combine(opcode, negated, y);
    }
    case 2: {
      const Opcode opcode = random_.Among({kAdd, kAdd, kSubtract, kMultiply});
      return Combine(opcode, Combine(opcode, x, Splat(shape)), Splat(shape));
    }
    default: {
      const Opcode opcode = AnyBinary(random_, shape.type);
      const Value y = random_.OneIn(6) ? x : Splat(shape);
      return random_.OneIn(4) ? Combine(opcode, y, x) : Combine(opcode, x, y);
    }
  }
}

Value Generator::RandomBits(Value x) {
  const Value state = Like({ElementType::kU64, {random_.Between(2, 3)}});
  const Shape bits = x.shape().WithType(IntegerType(random_.Among({8, 16, 32, 32, 64}), random_.OneIn(4)));
  Instruction* generator = builder_.AddChecked(
      {kRngBitGenerator, {state.shape(), bits}, {state}, static_cast<RngAlgorithm>(random_.Below(3))});
  Keep(generator->result(0));
  return Keep(generator->result(1));
}

}  // namespace kiln
