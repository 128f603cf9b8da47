// Reductions, windows, scans and sorts.
#include <algorithm>
#include <cmath>

#include "xla/testing/generator.h"

namespace kiln {
namespace {

using enum Opcode;
using Direction = Comparison::Direction;

// The types without an infinity get a large number in its place.
Literal IdentityOf(Opcode combiner, ElementType type) {
  const bool is_short = IsFloat(type) && FormatOf(type).specials != FloatFormat::Specials::kIeee;
  const double extreme = is_short ? 6 : Generator::kUnbounded;
  switch (combiner) {
    case kMultiply: return Literal::Scalar(type, 1);
    case kMaximum: return Literal::Scalar(type, type == ElementType::kPred ? 0 : -extreme);
    case kMinimum: return Literal::Scalar(type, extreme);
    case kAnd: return Literal::ScalarFromBits(type, ~uint64_t{0});
    default: return Literal::Scalar(type, 0);
  }
}

int64_t SizeOf(const Window& window) {
  int64_t size = 1;
  for (const WindowDimension& dimension : window.dimensions) size *= dimension.size;
  return size;
}

// A region whose results `body` makes from scalar parameters of these types.
std::shared_ptr<Computation> RegionOf(const std::vector<ElementType>& types,
                                      const std::function<Values(Builder&, const Values&)>& body) {
  auto region = std::make_shared<Computation>();
  Builder builder(region.get());
  Values parameters;
  for (ElementType type : types) parameters.push_back(builder.Parameter({type}));
  region->results = body(builder, parameters);
  return region;
}

}  // namespace

Opcode Generator::Combiner(ElementType type) {
  if (IsComplex(type)) return kAdd;
  if (IsFloat(type))
    return random_.Among({kAdd, kAdd, kAdd, kAdd, kAdd, kMaximum, kMaximum, kMinimum, kMultiply});
  if (type == ElementType::kPred) return random_.Among({kAnd, kOr, kXor});
  return random_.Among({kAdd, kAdd, kAdd, kMultiply, kMaximum, kMinimum, kAnd, kOr, kXor});
}

// Each array has a combiner of its own. That of integers is at times written so that it is not recognised.
std::shared_ptr<Computation> Generator::CombinerRegion(absl::Span<const Opcode> combiners, ValueSpan arrays) {
  std::vector<ElementType> types;
  for (size_t i = 0; i < 2 * arrays.size(); ++i) types.push_back(arrays[i % arrays.size()].type());
  return RegionOf(types, [&](Builder& builder, const Values& parameters) {
    Values results;
    for (size_t i = 0; i < arrays.size(); ++i) {
      Value a = parameters[i], b = parameters[arrays.size() + i];
      if (random_.OneIn(6)) std::swap(a, b);
      const bool is_disguised = IsInteger(a.type()) && random_.OneIn(6);
      results.push_back(!is_disguised ? builder.Binary(combiners[i], a, b)
                        : combiners[i] == kMaximum
                            ? builder.Select(builder.Compare(Direction::kGt, a, b), a, b)
                        : combiners[i] == kAdd ? builder.Binary(kSubtract, a, builder.Unary(kNegate, b))
                                               : builder.Binary(combiners[i], a, b));
    }
    return results;
  });
}

Window Generator::RandomWindow(DimensionSpan sizes, bool may_dilate, int64_t most_taps) {
  Window window = {std::vector<WindowDimension>(sizes.size())};
  for (const int64_t axis : random_.Permutation(sizes.size())) {
    if (random_.OneIn(3)) continue;
    const int64_t size = sizes[axis], room = std::max<int64_t>(most_taps / SizeOf(window), 1);
    WindowDimension& dimension = window.dimensions[axis];
    dimension.size = random_.Between(1, std::min({size + 1, room, random_.Among<int64_t>({3, 4, 4, 20})}));
    dimension.stride = random_.Among<int64_t>({1, 1, 1, 2, 3, dimension.size});
    if (random_.OneIn(3)) continue;
    dimension.padding_low = random_.Below(dimension.size);
    dimension.padding_high = random_.Below(dimension.size);
    if (!may_dilate) continue;
    if (random_.OneIn(4)) dimension.base_dilation = random_.Between(2, 3);
    if (random_.OneIn(4)) dimension.window_dilation = random_.Between(2, 3);
    if (size > 2 && random_.OneIn(5)) {
      (random_.OneIn(2) ? dimension.padding_low : dimension.padding_high) =
          random_.Among<int64_t>({-1, dimension.size});
    }
  }
  return window;
}

Value Generator::Fold(Opcode opcode, Value x, const Attributes& attributes, int64_t terms) {
  Values arrays = {x}, initial;
  if (random_.OneIn(8)) arrays.push_back(Like(x.shape().WithType(random_.Type())));
  std::vector<Opcode> combiners;
  std::vector<double> bounds;
  for (Value& array : arrays) {
    // Only a lone sum of narrow floats is taken in f32.
    const bool rounds = arrays.size() > 1 && IsNarrowFloat(array.type());
    const Opcode combiner = combiners.emplace_back(rounds ? kMaximum : Combiner(array.type()));
    const double bound = combiner == kAdd        ? kLargestExactSum / (terms + 1)
                         : combiner == kMultiply ? 1
                                                 : kUnbounded;
    array = Bounded(array, bound);
    initial.push_back(random_.OneIn(6) ? Bounded(Like({array.type()}), bound)
                                       : builder_.Constant(IdentityOf(combiner, array.type())));
    const bool is_identity = !bounds_.contains(initial.back());
    const double largest = std::max(BoundOf(array), is_identity ? 6 : BoundOf(initial.back()));
    bounds.push_back(combiner == kAdd ? 1.25 * (terms + 1) * largest : largest);
  }
  Values operands = arrays;
  operands.insert(operands.end(), initial.begin(), initial.end());
  const std::shared_ptr<Computation> region = CombinerRegion(combiners, arrays);
  if (IsInteger(x.type()) &&
      random_.OneIn(8)) {  // The first or last that is not zero, which does not commute.
    Value a = region->parameters[0]->result(), b = region->parameters[arrays.size()]->result();
    if (random_.OneIn(2)) std::swap(a, b);
    Builder builder(region.get());
    region->results[0] =
        builder.Select(builder.Compare(Direction::kNe, a, builder.Splat(a.shape(), 0)), a, b);
  }
  Instruction* fold = builder_.Infer(opcode, operands, attributes, {region});
  if (arrays.size() > 1) Keep(fold->result(1), bounds[1]);
  return Keep(fold->result(), bounds[0]);
}

Value Generator::Reduction(Value x) {
  const Dimensions& sizes = x.dimensions();
  const int64_t rank = sizes.size(), most_taps = Affordable(500'000) / (x.shape().element_count() + 1) + 2;
  if (rank == 0 || random_.OneIn(2)) {
    Dimensions axes = random_.Permutation(rank);
    axes.resize(rank > 0 && random_.OneIn(2) ? 1 : random_.Between(0, rank));
    if (!random_.OneIn(4)) std::ranges::sort(axes);
    return Fold(kReduce, x, Axes{axes}, Product(Pick(sizes, axes)));
  }
  if (random_.OneIn(2)) {
    const Window window = RandomWindow(sizes, /*may_dilate=*/true, std::min<int64_t>(most_taps, 64));
    return Fold(kReduceWindow, x, window, SizeOf(window));
  }
  const ScanOrder order = {random_.Below(rank), random_.OneIn(3)};
  const int64_t length = sizes[order.dimension];
  if (length < 2 || length > most_taps || random_.OneIn(2)) return Fold(kScan, x, order, length);
  // As JAX writes a scan, or with a window that is one too short for that.
  Window window = {std::vector<WindowDimension>(rank)};
  WindowDimension& dimension = window.dimensions[order.dimension];
  dimension.size = length - random_.OneIn(4);
  (order.reverse ? dimension.padding_high : dimension.padding_low) = dimension.size - 1;
  return Fold(kReduceWindow, x, window, length);
}

// Along the rows or columns of a matrix that is as large as may be.
Value Generator::LongReduction(Value x) {
  const int64_t rows = random_.Size(random_.Among<double>({4, 40, std::sqrt(elements_)})),
                axis = random_.Below(2);
  x = Fresh({random_.OneIn(3) ? x.type() : ElementType::kF32, {rows, random_.Size(elements_ / rows)}});
  if (random_.OneIn(3)) return Fold(kScan, x, ScanOrder{axis, random_.OneIn(3)}, x.dimensions()[axis]);
  return Fold(kReduce, x, Axes{{axis}}, x.dimensions()[axis]);
}

// The pattern of softmax and of normalisations: each row meets a summary of itself.
Value Generator::RowStatistic(Value x) {
  const int64_t rank = x.shape().rank(), axis = random_.OneIn(3) ? random_.Below(rank) : rank - 1;
  const Value statistic = Fold(kReduce, x, Axes{{axis}}, x.dimensions()[axis]);
  const Value spread = builder_.Broadcast(statistic, x.dimensions(), Complement(rank, {axis}));
  const Value centred = Combine(kSubtract, x, Keep(spread, BoundOf(statistic)));
  return random_.OneIn(3) ? RowStatistic(centred) : centred;
}

// The forces between all pairs of points, whose few coordinates are the last dimension.
Value Generator::Pairs(Value x) {
  const int64_t coordinates = random_.Among({2, 3, 3, 4, 12, 13});
  const int64_t count = random_.Size(std::sqrt(elements_ / coordinates));
  const Value points =
      Combine(kAdd, Like({x.type(), {count, coordinates}}), Fresh({x.type(), {count, coordinates}}));
  const auto spread = [&](Value array, const Dimensions& axes) {
    return Keep(builder_.Broadcast(array, {count, count, coordinates}, axes), BoundOf(array));
  };
  const Value offsets = Combine(kSubtract, spread(points, {0, 2}), spread(points, {1, 2}));
  const Value distances = Fold(kReduce, Combine(kMultiply, offsets, offsets), Axes{{2}}, coordinates);
  return Fold(kReduce, Combine(kMultiply, offsets, spread(distances, {0, 1})), Axes{{1}}, count);
}

// As JAX writes it: the first greatest or least element or the first NaN.
Value Generator::ArgMax(Value x) {
  if (IsComplex(x.type())) x = Converted(x, ElementType::kF32);
  const ElementType type = x.type(), index_type = random_.OneIn(4) ? ElementType::kS64 : ElementType::kS32;
  if (IsFloat(type) && FormatOf(type).specials != FloatFormat::Specials::kIeee) return x;  // No -infinity.
  const int64_t axis = random_.Below(x.shape().rank());
  const bool is_least = random_.OneIn(3);
  const auto region = RegionOf({type, index_type, type, index_type}, [&](Builder& builder, const Values& p) {
    const Value wins =
        builder.Binary(kOr, builder.Compare(is_least ? Direction::kLt : Direction::kGt, p[0], p[2]),
                       builder.Compare(Direction::kNe, p[0], p[0]));
    const Value ties = builder.Binary(kAnd, builder.Compare(Direction::kEq, p[0], p[2]),
                                      builder.Compare(Direction::kLt, p[1], p[3]));
    return Values{builder.Select(wins, p[0], p[2]),
                  builder.Select(builder.Binary(kOr, wins, ties), p[1], p[3])};
  });
  const Values operands = {x, builder_.Iota(x.shape().WithType(index_type), axis),
                           builder_.Constant(IdentityOf(is_least ? kMinimum : kMaximum, type)),
                           Number({index_type}, 0)};
  return Keep(builder_.Infer(kReduce, operands, Axes{{axis}}, {region})->result(1));
}

Value Generator::SelectAndScatter(Value x) {
  if (IsComplex(x.type()) || BitWidth(x.type()) < 16) x = Converted(x, ElementType::kF32);
  const ElementType type = x.type();
  const int64_t most_taps = std::min<int64_t>(Affordable(300'000) / x.shape().element_count() + 2, 24);
  const Window window = RandomWindow(x.dimensions(), /*may_dilate=*/false, most_taps);
  Shape pooled = x.shape();
  for (int64_t axis = 0; const WindowDimension& each : window.dimensions) {
    int64_t& size = pooled.dimensions[axis++];
    const int64_t room = size + each.padding_low + each.padding_high - each.size;
    size = room < 0 ? 0 : room / each.stride + 1;
  }
  const Direction direction = random_.Among({Direction::kGe, Direction::kGe, Direction::kLe, Direction::kGt});
  const auto select = RegionOf({type, type}, [&](Builder& builder, const Values& p) {
    return Values{builder.Compare(direction, p[0], p[1])};
  });
  const Values operands = {Finite(x), Bounded(Like(pooled), 8), Number({type}, random_.OneIn(4))};
  const auto scatter = CombinerRegion({random_.Among({kAdd, kAdd, kAdd, kMaximum})}, {x});
  return Keep(builder_.Infer(kSelectAndScatter, operands, window, {select, scatter})->result(),
              8 * most_taps + 1);
}

Value Generator::Sort(Value x) {
  if (IsComplex(x.type())) x = Converted(x, ElementType::kF32);
  if (random_.OneIn(3)) {
    const TopK top = {random_.Size(std::min<int64_t>(x.dimensions().back(), random_.Among({1, 9, 70, 2000}))),
                      !random_.OneIn(4)};
    Instruction* found = builder_.Infer(kTopK, {WithOneNan(x)}, top);
    Keep(found->result(0), BoundOf(x));
    return Keep(found->result(1));
  }
  SortOrder order = {random_.OneIn(2) ? x.shape().rank() - 1 : random_.Below(x.shape().rank()), true};
  // The evaluator runs the comparator a dozen times an element, so it is given only part of a large array.
  for (const int64_t axis : Joined(Complement(x.shape().rank(), {order.dimension}), {order.dimension})) {
    const int64_t most = x.dimensions()[axis] * Affordable(70'000) / x.shape().element_count();
    if (most < x.dimensions()[axis])
      x = Keep(builder_.SliceAlong(x, axis, 0, random_.Size(most)), BoundOf(x));
  }
  const bool is_total = IsFloat(x.type()) && !random_.OneIn(4);
  Values operands = {is_total ? WithOneNan(x) : Finite(x)};
  if (random_.OneIn(2))
    operands.push_back(builder_.Iota(x.shape().WithType(random_.IndexType()), order.dimension));
  while (random_.OneIn(3)) operands.push_back(Like(x.shape().WithType(random_.Type())));
  std::vector<ElementType> types;
  for (Value operand : operands) types.insert(types.end(), 2, operand.type());
  const auto comparator = RegionOf(types, [&](Builder& builder, const Values& p) {
    const Direction direction = random_.Among({Direction::kLt, Direction::kLt, Direction::kGt});
    if (x.shape().element_count() < 5000 && random_.OneIn(6)) {  // No key is found in this.
      return Values{builder.Unary(kNot, builder.Compare(Direction::kGe, p[0], p[1], is_total))};
    }
    const bool by_magnitude = IsSigned(x.type()) && random_.OneIn(4);
    const Value a = by_magnitude ? builder.Unary(kAbs, p[0]) : p[0],
                b = by_magnitude ? builder.Unary(kAbs, p[1]) : p[1];
    const Value before = builder.Compare(direction, a, b, is_total);
    order.is_stable =
        operands.size() > 1 || by_magnitude || (IsFloat(x.type()) && !is_total) || random_.OneIn(2);
    if (operands.size() == 1 || !IsInteger(types.back()) || random_.OneIn(2)) return Values{before};
    const Value ties = builder.Compare(Direction::kEq, a, b, is_total);
    const Value next = builder.Compare(Direction::kGt, p.end()[-2], p.back());
    return Values{random_.OneIn(2) ? builder.Select(ties, next, before)
                                   : builder.Binary(kOr, before, builder.Binary(kAnd, ties, next))};
  });
  Instruction* sorted = builder_.Infer(kSort, operands, order, {comparator});
  for (Value result : sorted->results()) Keep(result, BoundOf(operands[result.index]));
  return sorted->result();
}

}  // namespace kiln
