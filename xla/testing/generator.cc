#include "xla/testing/generator.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/container/flat_hash_set.h"

namespace kiln {

using enum Opcode;

Generator::Generator(Random& random, int64_t most_elements, int depth, Supplier supply)
    : random_(random), most_elements_(most_elements), depth_(depth), supply_(std::move(supply)) {}

void Generator::Grow(int operation_count) {
  struct Family {
    Value (Generator::*make)(Value);
    int weight;
    int least_rank = -1;  // If not negative, the operand also has elements.
  };
  const int control_weight = depth_ < 2 ? 2 - depth_ : 0;
  const Family families[] = {
      {&Generator::Unary, 4},
      {&Generator::Binary, 12},
      {&Generator::Choice, 3},
      {&Generator::Conversion, 4},
      {&Generator::Rearrangement, 8},
      {&Generator::Slice, 4},
      {&Generator::Join, 4, 1},
      {&Generator::Update, 3},
      {&Generator::GatherOrScatter, 4, 0},
      {&Generator::Reduction, 5},
      {&Generator::RowStatistic, 3, 1},
      {&Generator::ArgMax, 1, 1},
      {&Generator::SelectAndScatter, 1, 1},
      {&Generator::Sort, 1, 1},
      {&Generator::Dot, 4},
      {&Generator::Convolve, 2, 3},
      {&Generator::Loop, 2 * control_weight},
      {&Generator::Branches, control_weight},
  };
  std::vector<Family> lottery;
  for (const Family& family : families) lottery.insert(lottery.end(), family.weight, family);
  for (int i = 0; i < operation_count; ++i) {
    const Family family = random_.Among(lottery);
    (this->*family.make)(family.least_rank < 0 ? Any() : AnyWithElements(family.least_rank));
  }
}

void Generator::GrowLayers(int layer_count) {
  using enum ElementType;
  const auto start = [&] {
    return Fresh({random_.Among({kF32, kF32, kF32, kBF16, kF64, kS32}),
                  random_.Sizes(random_.Between(2, 4), most_elements_)});
  };
  Value x = start();
  for (int i = 0; i < layer_count; ++i) {
    // Branching off an earlier layer makes residuals and sibling reductions.
    if (random_.OneIn(5)) x = random_.Among(pool_);
    while (x.shape().rank() < 2 || x.shape().element_count() == 0 ||
           x.shape().element_count() > 3 * most_elements_) {
      x = random_.OneIn(4) ? start() : random_.Among(pool_);
    }
    const auto make =
        random_.Among({&Generator::Dot, &Generator::Dot, &Generator::Dot, &Generator::RowStatistic,
                       &Generator::RowStatistic, &Generator::Binary, &Generator::Binary, &Generator::Choice,
                       &Generator::Rearrangement, &Generator::Reduction, &Generator::Join,
                       x.shape().rank() > 2 ? &Generator::Convolve : &Generator::Update});
    x = (this->*make)(x);
  }
}

Values Generator::ChooseResults() {
  absl::flat_hash_set<Value> used;
  for (const auto& instruction : computation_->instructions) {
    used.insert(instruction->operands.begin(), instruction->operands.end());
  }
  Values results;
  for (Value value : pool_) {
    if (used.contains(value) ? random_.OneIn(12) : !random_.OneIn(8)) results.push_back(value);
  }
  if (results.empty()) results.push_back(Any());
  for (Value& result : results) {
    const bool is_precise = IsFloat(ComponentType(result.type())) && BitWidth(result.type()) >= 16;
    if (is_precise && random_.OneIn(3)) result = Inexact(result);
  }
  return results;
}

Value Generator::Any() {
  if (pool_.empty() || random_.OneIn(12)) {
    return Fresh({random_.Type(), random_.Sizes(random_.Among({0, 1, 1, 2, 2, 2, 3, 3, 4}), most_elements_)});
  }
  return random_.OneIn(3) ? random_.Among(pool_) : pool_.back();
}

Value Generator::AnyWithElements(int64_t least_rank) {
  Value value = Any();
  while (value.shape().rank() < least_rank || value.shape().element_count() == 0) {
    value = Fresh({value.type(), random_.Sizes(least_rank + random_.Below(2), most_elements_)});
  }
  return value;
}

Value Generator::Like(const Shape& shape) {
  const int64_t rank = shape.rank();
  if (!pool_.empty() && !random_.OneIn(3)) {
    for (int attempt = 0; attempt < 4; ++attempt) {
      const Value other = attempt == 0 && random_.OneIn(2) ? pool_.back() : random_.Among(pool_);
      if (other.shape().rank() == rank &&
          std::ranges::equal(other.dimensions(), shape.dimensions, std::greater_equal())) {
        SliceBounds bounds = {{}, {}, Dimensions(rank, 1)};
        for (int64_t axis = 0; axis < rank; ++axis) {
          bounds.starts.push_back(random_.Between(0, other.dimensions()[axis] - shape.dimensions[axis]));
          bounds.limits.push_back(bounds.starts[axis] + shape.dimensions[axis]);
        }
        return Converted(Keep(builder_.Slice(other, bounds), BoundOf(other)), shape.type);
      }
    }
  }
  switch (random_.Below(8)) {
    case 0:
    case 1: {
      // Numbers that identities turn on. Complex arrays are kept finite.
      const double extreme = IsComplex(shape.type) ? 3 : kUnbounded;
      return Keep(
          builder_.Splat(shape, random_.Among({0.0, -0.0, 1.0, -1.0, 2.0, 4.0, 7.0, extreme, -extreme})), 8);
    }
    case 2:
    case 3: {
      if (rank == 0) break;
      Dimensions axes = random_.Subset(rank);
      if (axes.size() == rank) axes.erase(axes.begin() + random_.Below(rank));
      const Value source = Like({shape.type, Pick(shape.dimensions, axes)});
      return Keep(builder_.Broadcast(source, shape.dimensions, axes), BoundOf(source));
    }
    case 4:
      if (shape.element_count() > 300) break;
      return Keep(builder_.Constant(random_.Array(shape)), Random::kLargestWholeNumber);
    case 5: {
      if (rank == 0 || shape.type == ElementType::kPred) break;
      const int64_t axis = random_.Below(rank);
      return Keep(builder_.Iota(shape, axis), 2 * shape.dimensions[axis]);
    }
  }
  return Fresh(shape);
}

Value Generator::Parameter(const Shape& shape, double bound) {
  return Keep(builder_.Parameter(shape), bound);
}

// Mostly near the range up to `limit`, and at times anything at all.
Value Generator::Indices(const Shape& shape, int64_t limit) {
  if (random_.OneIn(3)) return Like(shape);
  Literal offsets(shape);
  for (int64_t i = 0; i < shape.element_count(); ++i) offsets.SetInteger(i, random_.Between(-1, limit + 1));
  const Value constant = builder_.Constant(offsets);
  if (random_.OneIn(2)) return constant;
  return builder_.Binary(kXor, constant, builder_.Binary(kAnd, Like(shape), builder_.Splat(shape, 1)));
}

Value Generator::Keep(Value value, double bound) {
  // Only an array that is not too large is offered, so that sizes cannot snowball.
  if (bounds_.emplace(value, bound).second && value.shape().element_count() <= 3 * most_elements_) {
    pool_.push_back(value);
  }
  return value;
}

double Generator::BoundOf(Value value) const {
  if (!IsFloat(ComponentType(value.type()))) return std::ldexp(1.0, BitWidth(value.type()));
  const auto found = bounds_.find(value);
  return found == bounds_.end() ? kUnbounded : found->second;
}

Value Generator::Bounded(Value value, double bound) {
  if (!IsFloat(ComponentType(value.type())) || BoundOf(value) <= bound) return value;
  const double limit = std::clamp(std::floor(bound), 1.0, 6.0);  // Every float type holds these.
  if (IsComplex(value.type())) {
    const Value real = Finite(Bounded(builder_.Unary(kReal, value), limit));
    return Keep(builder_.Binary(kComplex, real, Finite(Bounded(builder_.Unary(kImag, value), limit))), limit);
  }
  const Shape& shape = value.shape();
  const Value whole = builder_.Unary(kFloor, value), high = builder_.Splat(shape, limit);
  if (random_.OneIn(2)) return Keep(builder_.Binary(kRemainder, whole, high), limit);
  return Keep(builder_.Infer(kClamp, {builder_.Splat(shape, -limit), whole, high})->result(), limit);
}

Value Generator::Finite(Value value) {
  if (!IsFloat(value.type())) return value;
  const Value finite =
      builder_.Select(builder_.Unary(kIsFinite, value), value, builder_.Splat(value.shape(), 1));
  return Keep(finite, std::max(BoundOf(value), 1.0));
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
  return Keep(builder_.Convert(value, type), BoundOf(value) * (IsNarrowFloat(type) ? 1.25 : 1));
}

double Generator::LargestExactNumber(ElementType type) {
  return std::ldexp(1.0, std::min(FormatOf(ComponentType(type)).mantissa_bits + 1, 23));
}

}  // namespace kiln
