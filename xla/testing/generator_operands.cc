// Finding operands, and keeping track of what their elements may be.
#include <algorithm>
#include <cmath>

#include "xla/testing/generator.h"

namespace kiln {

using enum Opcode;

Value Generator::Any() {
  if (pool_.empty() || random_.OneIn(depth_ == 0 ? 12 : 40)) {
    const int64_t rank = random_.Among({0, 1, 1, 1, 2, 2, 2, 2, 2, 3, 3, 3, 4, 4, 5, 7});
    return Fresh({random_.Type(), random_.Sizes(rank, elements_)});
  }
  return random_.OneIn(3) ? random_.Among(pool_) : pool_.back();
}

Value Generator::AnyWithElements(int64_t least_rank) {
  Value value = Any();
  while (value.shape().rank() < least_rank || value.shape().element_count() == 0) {
    value = Fresh({value.type(), random_.Sizes(least_rank + random_.Below(2), elements_)});
  }
  return value;
}

Value Generator::Like(const Shape& shape) {
  const int64_t rank = shape.rank();
  for (int attempt = pool_.empty() || random_.OneIn(3) ? 0 : 4; attempt > 0; --attempt) {
    const Value other = attempt == 4 && random_.OneIn(2) ? pool_.back() : random_.Among(pool_);
    if (!std::ranges::equal(other.dimensions(), shape.dimensions, std::greater_equal())) continue;
    SliceBounds bounds = {{}, {}, Dimensions(rank, 1)};
    for (int64_t axis = 0; axis < rank; ++axis) {
      bounds.starts.push_back(random_.Between(0, other.dimensions()[axis] - shape.dimensions[axis]));
      bounds.limits.push_back(bounds.starts[axis] + shape.dimensions[axis]);
    }
    return Converted(Keep(builder_.Slice(other, bounds), BoundOf(other)), shape.type);
  }
  switch (random_.Below(8)) {
    case 0:
    case 1: return Splat(shape);
    case 2:
    case 3: {
      if (rank == 0) break;
      Dimensions axes = random_.Subset(rank);
      if (axes.size() == rank) axes.erase(axes.begin() + random_.Below(rank));
      const Value source = Like({shape.type, Pick(shape.dimensions, axes)});
      return Keep(builder_.Broadcast(source, shape.dimensions, axes), BoundOf(source));
    }
    case 4:
      if (shape.element_count() > (random_.OneIn(4) ? 5000 : 300)) break;
      return Keep(builder_.Constant(random_.Array(shape)), Random::kLargestWholeNumber);
    case 5: {
      if (rank == 0 || shape.type == ElementType::kPred) break;
      const int64_t axis = random_.Below(rank);
      return Keep(builder_.Iota(shape, axis), 2 * shape.dimensions[axis] + 1);
    }
  }
  return Fresh(shape);
}

// Of a number that identities turn on, or that makes a special case of a division or shift.
Value Generator::Splat(const Shape& shape) {
  if (IsInteger(shape.type) && random_.OneIn(2)) {
    const uint64_t bits = random_.OneIn(2) ? random_.EdgeBits() : random_.Between(-20, 70);
    return Keep(
        builder_.Broadcast(builder_.Constant(Literal::ScalarFromBits(shape.type, bits)), shape.dimensions));
  }
  const double extreme = IsComplex(shape.type) ? 3 : kUnbounded;
  return Keep(
      Number(shape, random_.Among({0.0, 0.0, -0.0, 1.0, 1.0, -1.0, 2.0, 4.0, 7.0, extreme, -extreme})), 8);
}

// A splat that later operations are not offered.
Value Generator::Number(const Shape& shape, double number) {
  const Value splat = builder_.Splat(shape, number);
  bounds_[splat] = std::isinf(number) ? 1 : number == std::floor(number) ? std::abs(number) + 1 : kUnbounded;
  if (std::isinf(number) && shape.type == ElementType::kF4E2M1FN) bounds_[splat] = 6;
  return splat;
}

Value Generator::Parameter(const Shape& shape, double bound) {
  return Keep(builder_.Parameter(shape), bound);
}

// Mostly near the range up to `limit`, and at times anything at all.
Value Generator::Indices(const Shape& shape, int64_t limit) {
  if (random_.OneIn(4)) return Like(shape);
  if (shape.rank() > 0 && (shape.element_count() > 5000 || random_.OneIn(4))) {
    // A formula, whose range the compiler can work out.
    Value indices = builder_.Iota(shape, random_.Below(shape.rank()));
    if (random_.OneIn(2))
      indices = builder_.Binary(kMultiply, indices, Number(shape, random_.Among({-1, 2, 7})));
    if (random_.OneIn(2)) indices = builder_.Binary(kAdd, indices, Number(shape, random_.Between(-2, limit)));
    if (shape.element_count() < 100 && random_.OneIn(3)) return indices;
    const Opcode opcode = random_.Among({kRemainder, kRemainder, kRemainder, kDivide, kMinimum, kAnd});
    return builder_.Binary(opcode, indices, Number(shape, limit + random_.Between(0, 2)));
  }
  Literal offsets(shape);
  for (int64_t i = 0; i < shape.element_count(); ++i) {
    const int64_t edge = random_.Among<int64_t>({-1, 0, limit, limit, limit + 1});
    offsets.SetInteger(i,
                       random_.OneIn(shape.element_count() < 8 ? 2 : 8) ? edge : random_.Between(0, limit));
  }
  const Value constant = builder_.Constant(offsets);
  if (random_.OneIn(2)) return constant;
  return builder_.Binary(kXor, constant, builder_.Binary(kAnd, Like(shape), Number(shape, 1)));
}

Value Generator::Keep(Value value, double bound) {
  const ElementType type = value.type();
  const Opcode opcode = value->opcode;
  const bool may_round = std::ranges::count(
      std::initializer_list{kIota, kSqrt, kConvert, kAdd, kSubtract, kMultiply, kDivide, kMultiplyAdd,
                            kReduce, kReduceWindow, kScan, kDot, kConvolution},
      opcode);
  if (setting_.rounds_explicitly && may_round && IsFloat(type) && BitWidth(type) == 16 &&
      bound > LargestExactNumber(type) && !bounds_.contains(value)) {
    const ReducedPrecision own = {FormatOf(type).exponent_bits, FormatOf(type).mantissa_bits};
    value = builder_.Infer(kReducePrecision, {value}, own)->result();
  }
  bounds_.emplace(value, bound);
  // Only an array that is not too large is offered, so that sizes cannot snowball.
  if (value.shape().element_count() <= 3 * elements_ && std::ranges::count(pool_, value) == 0) {
    pool_.push_back(value);
  }
  return value;
}

Value Generator::Finish(Value value) { return computation_->results.emplace_back(value); }

double Generator::BoundOf(Value value) const {
  if (!IsFloat(ComponentType(value.type()))) return std::ldexp(1.0, BitWidth(value.type()));
  const auto found = bounds_.find(value);
  return found == bounds_.end() ? kUnbounded : found->second;
}

Value Generator::Bounded(Value value, double bound) {
  if (!IsFloat(ComponentType(value.type())) || BoundOf(value) <= bound) return value;
  const double limit = std::clamp(std::floor(bound), 1.0, 6.0);
  if (IsComplex(value.type())) {
    const Value real = Finite(Bounded(builder_.Unary(kReal, value), limit));
    return Keep(builder_.Binary(kComplex, real, Finite(Bounded(builder_.Unary(kImag, value), limit))), limit);
  }
  const Shape& shape = value.shape();
  if (BoundOf(value) == kUnbounded) value = builder_.Unary(kFloor, value);
  if (!random_.OneIn(3)) return Keep(builder_.Binary(kRemainder, value, Number(shape, limit + 1)), limit);
  return Keep(builder_.Infer(kClamp, {Number(shape, -limit), value, Number(shape, limit)})->result(), limit);
}

Value Generator::Finite(Value value) {
  if (!IsFloat(value.type())) return value;
  return Keep(builder_.Select(builder_.Unary(kIsFinite, value), value, Number(value.shape(), 1)),
              BoundOf(value));
}

Value Generator::WithOneNan(Value value) {
  if (!IsFloat(value.type()) || (depth_ == 0 && value->opcode == kParameter)) return value;
  const Value is_nan = builder_.Compare(Comparison::Direction::kNe, value, value);
  return Keep(builder_.Select(is_nan, builder_.Splat(value.shape(), std::nan("")), value), BoundOf(value));
}

Value Generator::Converted(Value value, ElementType type) {
  if (value.type() == type) return value;
  if (IsComplex(value.type()) && type == ElementType::kPred) value = builder_.Unary(kReal, value);
  if (IsComplex(type)) value = Finite(Bounded(value, LargestExactNumber(type)));
  if (type == ElementType::kF4E2M1FN) value = Finite(value);  // What a NaN becomes there depends on its sign.
  // Rounding keeps a whole number whole, but can make it larger.
  const bool rounds = IsNarrowFloat(type) && BoundOf(value) > LargestExactNumber(type);
  return Keep(builder_.Convert(value, type), BoundOf(value) * (rounds ? 1.25 : 1));
}

// The sum turns -0, which a tiny error can leave, into +0.
Value Generator::Snapped(Value value, double bound) {
  const Value whole = builder_.Unary(kRoundNearestEven, value);
  return Keep(builder_.Binary(kAdd, whole, Number(value.shape(), 0)), bound);
}

double Generator::LargestExactNumber(ElementType type) {
  return std::ldexp(1.0, std::min(FormatOf(ComponentType(type)).mantissa_bits + 1, 23));
}

}  // namespace kiln
