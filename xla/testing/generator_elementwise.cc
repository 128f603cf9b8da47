#include <algorithm>
#include <cmath>

#include "xla/testing/generator.h"

namespace kiln {
namespace {

using enum Opcode;

Opcode OneThatAccepts(Random& random, ElementType type, std::initializer_list<Opcode> opcodes) {
  std::vector<Opcode> valid;
  for (Opcode opcode : opcodes) {
    if (SignatureOf(opcode).Accepts(type)) valid.push_back(opcode);
  }
  return random.Among(valid);
}

}  // namespace

Value Generator::Unary(Value x) {
  const ElementType type = x.type();
  if (IsComplex(type)) return Keep(builder_.Unary(random_.Among({kNegate, kReal, kImag}), x), BoundOf(x));
  const Opcode opcode = OneThatAccepts(
      random_, type,
      {kAbs, kNegate, kSign, kNot, kPopulationCount, kCountLeadingZeros, kIsFinite, kCeil, kFloor,
       kRoundNearestAwayFromZero, kRoundNearestEven, kSqrt, kReal, kImag, kReducePrecision});
  if (opcode != kReducePrecision) {
    return Keep(builder_.Unary(opcode, x), opcode == kSqrt ? kUnbounded : std::max(BoundOf(x), 1.0));
  }
  if (BitWidth(type) < 16) return x;
  const ReducedPrecision precision = {random_.Between(2, 11), random_.Between(0, 24)};
  return Keep(builder_.Infer(opcode, {x}, precision)->result(), 2 * BoundOf(x));
}

Value Generator::Binary(Value x) {
  const ElementType type = x.type();
  Value y = random_.OneIn(16) ? x : Like(x.shape());
  if (random_.OneIn(2)) std::swap(x, y);
  Opcode opcode = random_.OneIn(2)
                      ? OneThatAccepts(random_, type, {kAdd, kSubtract, kMultiply})
                      : OneThatAccepts(random_, type,
                                       {kDivide, kRemainder, kMaximum, kMinimum, kPower, kComplex, kAnd, kOr,
                                        kXor, kShiftLeft, kShiftRightArithmetic, kShiftRightLogical});
  if (!IsFloat(ComponentType(type))) return Keep(builder_.Binary(opcode, x, y));

  const bool is_inexact = opcode == kPower || (opcode == kDivide && IsComplex(type));
  if (is_inexact || (opcode == kComplex && IsNarrowFloat(type))) opcode = kMultiply;
  if (opcode == kMultiply || opcode == kDivide) {
    // An exact product is the same with and without contraction.
    x = Bounded(x, 1000);
    y = Bounded(y, 1000);
  }
  if (opcode == kComplex) x = Finite(x), y = Finite(y);
  double bound = std::max(BoundOf(x), BoundOf(y));
  if (opcode == kAdd || opcode == kSubtract) bound = BoundOf(x) + BoundOf(y);
  if (opcode == kMultiply) bound = BoundOf(x) * BoundOf(y) * (IsComplex(type) ? 2 : 1);
  if (opcode == kDivide) bound = kUnbounded;
  return Keep(builder_.Binary(opcode, x, y), IsNarrowFloat(type) ? 1.25 * bound : bound);
}

Value Generator::Choice(Value x) {
  Value y = Like(x.shape());
  const Value z = Like(x.shape());
  const double bound = std::max({BoundOf(x), BoundOf(y), BoundOf(z)});
  if (random_.OneIn(4)) return Keep(builder_.Infer(kClamp, {y, x, z})->result(), bound);
  if (random_.OneIn(4)) {
    return Keep(builder_.Select(Like(x.shape().WithType(ElementType::kPred)), x, y), bound);
  }
  const bool total_order = IsFloat(x.type()) && random_.OneIn(4);
  if (total_order) x = WithOneNan(x), y = WithOneNan(y);
  const auto direction = static_cast<Comparison::Direction>(random_.Below(IsComplex(x.type()) ? 2 : 6));
  const Value condition = Keep(builder_.Compare(direction, x, y, total_order));
  return random_.OneIn(4) ? condition : Keep(builder_.Select(condition, x, z), bound);
}

Value Generator::Conversion(Value x) {
  const ElementType type = x.type();
  const int width = BitWidth(type);
  if (IsFloat(type) && random_.OneIn(20)) {
    // This type has no zero, so it is only passed through.
    const Value positive = builder_.Binary(kMaximum, x, builder_.Splat(x.shape(), 1));
    return Keep(builder_.Convert(builder_.Convert(positive, ElementType::kF8E8M0FNU), ElementType::kF32));
  }
  if (IsComplex(type) || width < 8 || !random_.OneIn(4)) return Converted(x, random_.Type());
  const Value bits = Keep(builder_.BitcastConvert(WithOneNan(x), IntegerType(width, random_.OneIn(2))));
  if (random_.OneIn(2)) return bits;
  const int other_width = random_.Among({4, 8, 16, 32, 64});
  const bool fits =
      other_width <= width || (x.shape().rank() > 0 && x.dimensions().back() == other_width / width);
  return fits ? Keep(builder_.BitcastConvert(bits, IntegerType(other_width, random_.OneIn(2)))) : bits;
}

Value Generator::Inexact(Value x) {
  const bool has_rows = x.shape().rank() > 0 && x.shape().element_count() > 0;
  if (has_rows && !IsNarrowFloat(x.type()) && random_.OneIn(IsComplex(x.type()) ? 2 : 8)) return Transform(x);
  if (has_rows && IsFloat(x.type()) && random_.OneIn(3)) return Softmax(x);
  x = Bounded(x, 8);
  if (IsComplex(x.type())) {
    // Zeros are poles or branch points of the others.
    return builder_.Unary(random_.Among({kAbs, kSign, kExp, kExpm1, kSin, kCos, kTan, kTanh}), x);
  }
  if (random_.OneIn(4)) {
    const Value y = random_.OneIn(2) ? Bounded(Like(x.shape()), 8)
                                     : builder_.Splat(x.shape(), random_.Among({-1.0, 0.0, 0.5, 2.0}));
    return builder_.Binary(random_.Among({kPower, kPower, kAtan2}), x, y);
  }
  return builder_.Unary(
      random_.Among({kRsqrt, kCbrt, kExp, kExpm1, kLog, kLog1p, kLogistic, kSin, kCos, kTan, kTanh, kErf}),
      x);
}

Value Generator::Softmax(Value x) {
  x = Bounded(x, 1e6);
  const int64_t rank = x.shape().rank(), axis = random_.OneIn(3) ? random_.Below(rank) : rank - 1;
  const auto along_rows = [&](Opcode combiner, Value array, double initial) {
    const Value statistic = builder_.Reduce(combiner, array, builder_.Splat({x.type()}, initial), {axis});
    return builder_.Broadcast(statistic, x.dimensions(), Complement(rank, {axis}));
  };
  const Value weights =
      builder_.Unary(kExp, builder_.Binary(kSubtract, x, along_rows(kMaximum, x, -kUnbounded)));
  return builder_.Binary(kDivide, weights, along_rows(kAdd, weights, 0));
}

Value Generator::Transform(Value x) {
  constexpr int64_t kMostTerms = 2'000'000;  // The evaluator's transform is quadratic.
  const int64_t rank = x.shape().rank();
  Fft fft = {Fft::Kind::kRealForward, {}};
  fft.lengths.assign(x.dimensions().end() - random_.Between(1, std::min<int64_t>(rank, 3)),
                     x.dimensions().end());
  if (std::ranges::max(fft.lengths) * x.shape().element_count() > kMostTerms) return x;
  if (IsComplex(x.type())) {
    fft.kind = random_.Among({Fft::Kind::kForward, Fft::Kind::kInverse, Fft::Kind::kRealInverse});
  }
  if (fft.kind == Fft::Kind::kRealInverse) {
    fft.lengths.back() = std::max<int64_t>(2 * fft.lengths.back() - random_.Between(1, 2), 1);
  }
  return builder_.Infer(kFft, {Finite(Bounded(x, 1000))}, fft)->result();
}

}  // namespace kiln
