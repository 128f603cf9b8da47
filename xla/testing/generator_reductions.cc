#include <algorithm>
#include <cmath>

#include "xla/testing/generator.h"

namespace kiln {
namespace {

using enum Opcode;
using Direction = Comparison::Direction;

constexpr double kLargestExactSum = 1 << 22;  // Floats of every type are summed in f32 or wider.
constexpr int64_t kMostTerms = 4'000'000;     // In one operation, to bound the evaluator's time.

Literal IdentityOf(Opcode combiner, ElementType type) {
  const bool is_pred = type == ElementType::kPred;
  switch (combiner) {
    case kMultiply: return Literal::Scalar(type, 1);
    case kMaximum: return Literal::Scalar(type, is_pred ? 0 : -Generator::kUnbounded);
    case kMinimum: return Literal::Scalar(type, Generator::kUnbounded);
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

ElementType ProductType(Random& random, ElementType operand) {
  if (random.OneIn(2)) return operand;
  return IsNarrowFloat(operand)                         ? ElementType::kF32
         : IsInteger(operand) && BitWidth(operand) < 32 ? ElementType::kS32
                                                        : operand;
}

}  // namespace

Opcode Generator::Combiner(ElementType type) {
  if (IsComplex(type)) return kAdd;
  if (IsFloat(type)) return random_.Among({kAdd, kAdd, kAdd, kMaximum, kMinimum});
  if (type == ElementType::kPred) return random_.Among({kAnd, kOr, kXor});
  return random_.Among({kAdd, kAdd, kAdd, kMultiply, kMaximum, kMinimum, kAnd, kOr, kXor});
}

Window Generator::RandomWindow(DimensionSpan sizes, bool may_dilate) {
  Window window;
  for (int64_t size : sizes) {
    const bool is_active = SizeOf(window) <= 6 && !random_.OneIn(3);
    WindowDimension& dimension = window.dimensions.emplace_back();
    if (!is_active) continue;
    dimension.size = random_.Between(1, std::min<int64_t>(size + 1, 4));
    dimension.stride = random_.Among({1, 1, 2, 3});
    dimension.padding_low = random_.Below(dimension.size);
    dimension.padding_high = random_.Below(dimension.size);
    if (!may_dilate) continue;
    if (random_.OneIn(5)) dimension.base_dilation = random_.Between(2, 3);
    if (random_.OneIn(5)) dimension.window_dilation = 2;
    if (size > 2 && random_.OneIn(8)) dimension.padding_low = -1;
  }
  return window;
}

Value Generator::Fold(Opcode opcode, Value x, Attributes attributes, int64_t terms) {
  const Opcode combiner = Combiner(x.type());
  if (combiner == kAdd) x = Bounded(x, kLargestExactSum / terms);
  const Value initial = builder_.Constant(IdentityOf(combiner, x.type()));
  const Value result =
      builder_.Infer(opcode, {x, initial}, attributes, {BinaryRegion(combiner, x.type())})->result();
  return Keep(result, combiner == kAdd ? 1.25 * terms * BoundOf(x) : std::max(BoundOf(x), 8.0));
}

Value Generator::Reduction(Value x) {
  const Dimensions& sizes = x.dimensions();
  const int64_t rank = sizes.size();
  if (rank == 0 || random_.OneIn(2)) {
    const Dimensions axes = random_.Subset(rank);
    return Fold(kReduce, x, Axes{axes}, std::max<int64_t>(Product(Pick(sizes, axes)), 1));
  }
  if (!random_.OneIn(3)) {
    const Window window = RandomWindow(sizes, /*may_dilate=*/true);
    return Fold(kReduceWindow, x, window, std::max<int64_t>(SizeOf(window), 1));
  }
  const ScanOrder order = {random_.Below(rank), random_.OneIn(3)};
  return Fold(kScan, x, order, sizes[order.dimension] + 1);
}

// The pattern of softmax and of normalisations: each row meets a summary of itself.
Value Generator::RowStatistic(Value x) {
  const int64_t rank = x.shape().rank(), axis = random_.OneIn(3) ? random_.Below(rank) : rank - 1;
  const Value statistic = Fold(kReduce, x, Axes{{axis}}, x.dimensions()[axis]);
  const Value spread = builder_.Broadcast(statistic, x.dimensions(), Complement(rank, {axis}));
  const Opcode opcode = x.type() == ElementType::kPred ? kXor : kSubtract;
  const Value centred = Keep(builder_.Binary(opcode, x, spread), 1.25 * (BoundOf(x) + BoundOf(statistic)));
  return random_.OneIn(3) ? RowStatistic(centred) : centred;
}

// As JAX writes it: the first greatest element or the first NaN.
Value Generator::ArgMax(Value x) {
  if (IsComplex(x.type())) x = Converted(x, ElementType::kF32);
  const ElementType type = x.type(), index_type = ElementType::kS32;
  if (IsFloat(type) && FormatOf(type).specials != FloatFormat::Specials::kIeee) return x;  // No -infinity.
  const int64_t axis = random_.Below(x.shape().rank());
  const auto region = RegionOf({type, index_type, type, index_type}, [](Builder& builder, const Values& p) {
    const Value wins = builder.Binary(kOr, builder.Compare(Direction::kGt, p[0], p[2]),
                                      builder.Compare(Direction::kNe, p[0], p[0]));
    const Value ties = builder.Binary(kAnd, builder.Compare(Direction::kEq, p[0], p[2]),
                                      builder.Compare(Direction::kLt, p[1], p[3]));
    return Values{builder.Select(wins, p[0], p[2]),
                  builder.Select(builder.Binary(kOr, wins, ties), p[1], p[3])};
  });
  const Values operands = {x, builder_.Iota(x.shape().WithType(index_type), axis),
                           builder_.Constant(IdentityOf(kMaximum, type)), builder_.Splat({index_type}, 0)};
  return Keep(builder_.Infer(kReduce, operands, Axes{{axis}}, {region})->result(1));
}

Value Generator::SelectAndScatter(Value x) {
  if (IsComplex(x.type()) || BitWidth(x.type()) < 16) x = Converted(x, ElementType::kF32);
  const ElementType type = x.type();
  const Window window = RandomWindow(x.dimensions(), /*may_dilate=*/false);
  const Value zero = builder_.Splat({type}, 0);
  const Shape pooled = builder_.Infer(kReduceWindow, {x, zero}, window, {BinaryRegion(kAdd, type)})->shape();
  const Value source = Bounded(Like(pooled), 8);
  const Direction direction = random_.Among({Direction::kGe, Direction::kLe});
  const auto select = RegionOf({type, type}, [&](Builder& builder, const Values& p) {
    return Values{builder.Compare(direction, p[0], p[1])};
  });
  return Keep(
      builder_
          .Infer(kSelectAndScatter, {Finite(x), source, zero}, window, {select, BinaryRegion(kAdd, type)})
          ->result(),
      8 * SizeOf(window));
}

Value Generator::Sort(Value x) {
  x = WithOneNan(IsComplex(x.type()) ? Converted(x, ElementType::kF32) : x);
  if (random_.OneIn(3)) {
    const TopK top = {
        random_.Between(1, std::min<int64_t>(x.dimensions().back(), random_.Among({1, 8, 1000}))),
        !random_.OneIn(4)};
    Instruction* found = builder_.Infer(kTopK, {x}, top);
    Keep(found->result(0), BoundOf(x));
    return Keep(found->result(1));
  }
  const SortOrder order = {random_.Below(x.shape().rank()), /*is_stable=*/true};
  Values operands = {x};
  if (random_.OneIn(2)) {
    operands.push_back(builder_.Iota(x.shape().WithType(ElementType::kS32), order.dimension));
  }
  if (random_.OneIn(3)) operands.push_back(Like(x.shape().WithType(random_.Type())));
  std::vector<ElementType> types;
  for (Value operand : operands) types.insert(types.end(), 2, operand.type());
  const bool has_two_keys = operands.size() > 1 && IsInteger(operands[1].type()) && random_.OneIn(3);
  const Direction direction = random_.Among({Direction::kLt, Direction::kLt, Direction::kGt});
  const auto comparator = RegionOf(types, [&](Builder& builder, const Values& p) {
    const Value before = builder.Compare(direction, p[0], p[1], IsFloat(x.type()));
    if (!has_two_keys) return Values{before};
    const Value ties = builder.Compare(Direction::kEq, p[0], p[1], IsFloat(x.type()));
    return Values{builder.Select(ties, builder.Compare(Direction::kGt, p[2], p[3]), before)};
  });
  Instruction* sorted = builder_.Infer(kSort, operands, order, {comparator});
  for (Value result : sorted->results()) Keep(result, BoundOf(operands[result.index]));
  return sorted->result();
}

Value Generator::Dot(Value x) {
  DotDimensions dot;
  for (int64_t axis : random_.Permutation(x.shape().rank())) {
    if (dot.lhs_contracting.empty() ? !random_.OneIn(10) : random_.OneIn(5)) {
      dot.lhs_contracting.push_back(axis);
    } else if (random_.OneIn(4)) {
      dot.lhs_batch.push_back(axis);
    }
  }
  const Dimensions paired = Pick(x.dimensions(), Joined(dot.lhs_batch, dot.lhs_contracting));
  const int64_t terms = std::max<int64_t>(Product(Pick(x.dimensions(), dot.lhs_contracting)), 1);
  const int64_t count = std::max<int64_t>(x.shape().element_count(), 1);
  const int64_t columns = std::min({kMostTerms / count, 2 * most_elements_ * terms / count, int64_t{140}});
  const Dimensions sizes = Joined(paired, random_.Sizes(random_.Among({0, 1, 1, 1, 1, 2}), columns));
  const Dimensions places = random_.OneIn(2) ? Sequence(sizes.size()) : random_.Permutation(sizes.size());
  dot.rhs_batch = Pick(places, Sequence(dot.lhs_batch.size()));
  dot.rhs_contracting = Pick(places, Sequence(dot.lhs_contracting.size(), dot.lhs_batch.size()));

  const ElementType type = ProductType(random_, x.type());
  const double bound = std::sqrt(kLargestExactSum / 2 / terms);
  Value y =
      Bounded(Like({random_.OneIn(8) ? type : x.type(), Pick(sizes, InversePermutation(places))}), bound);
  x = Bounded(x, bound);
  if (random_.OneIn(2)) {
    std::swap(x, y);
    std::swap(dot.lhs_batch, dot.rhs_batch);
    std::swap(dot.lhs_contracting, dot.rhs_contracting);
  }
  const Value product = Keep(builder_.Dot(x, y, dot, type), 2 * terms * BoundOf(x) * BoundOf(y));
  return random_.OneIn(2) ? Binary(product) : product;
}

Value Generator::Convolve(Value x) {
  const int64_t rank = x.shape().rank();
  const auto layout = [&] {  // Channels first, channels last, or anything.
    return random_.Among(
        {Sequence(rank), Joined({0, rank - 1}, Sequence(rank - 2, 1)), random_.Permutation(rank)});
  };
  Convolution convolution = {
      .input_layout = layout(), .kernel_layout = random_.Permutation(rank), .output_layout = layout()};
  const Dimensions input = Pick(x.dimensions(), convolution.input_layout);
  convolution.window = RandomWindow(DimensionSpan(input).subspan(2), /*may_dilate=*/true);
  int64_t groups = 1;
  if (random_.OneIn(3)) {
    const int64_t axis = random_.OneIn(3) ? 0 : 1;
    groups = random_.OneIn(2) ? input[axis] : random_.Between(1, input[axis]);
    while (input[axis] % groups != 0) --groups;
    (axis == 0 ? convolution.batch_groups : convolution.feature_groups) = groups;
  }
  const int64_t count = x.shape().element_count(),
                terms = SizeOf(convolution.window) * input[1] / convolution.feature_groups;
  const int64_t room = std::min({kMostTerms / count / SizeOf(convolution.window),
                                 2 * most_elements_ * input[1] / count / groups, int64_t{70}});
  Dimensions kernel = {groups * random_.Sizes(1, room)[0], input[1] / convolution.feature_groups};
  for (WindowDimension& dimension : convolution.window.dimensions) {
    dimension.reversed = random_.OneIn(6);
    kernel.push_back(dimension.size);
  }
  // Whether padding is multiplied, and so turns an infinite weight into a NaN, is the backend's choice.
  const double bound = std::sqrt(kLargestExactSum / 2 / terms);
  const Value weights =
      Finite(Bounded(Like({x.type(), Pick(kernel, InversePermutation(convolution.kernel_layout))}), bound));
  x = Bounded(x, bound);
  const Value result = builder_.Infer(kConvolution, {x, weights}, convolution)->result();
  Keep(result, 2 * terms * BoundOf(x) * BoundOf(weights));
  return random_.OneIn(2) ? Binary(result) : result;
}

}  // namespace kiln
