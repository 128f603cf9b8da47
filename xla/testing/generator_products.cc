// Dots and convolutions, with the weights before them and the epilogues after them.
#include <algorithm>
#include <cmath>

#include "xla/testing/generator.h"
#include "xla/testing/tolerance.h"

namespace kiln {
namespace {

using enum Opcode;
using enum ElementType;

constexpr int64_t kMostTerms = 6'000'000;  // In one operation, to bound the time to evaluate and emulate it.

ElementType ProductType(Random& random, ElementType operand) {
  if (random.OneIn(IsInteger(operand) || BitWidth(operand) == 8 ? 4 : 2)) return operand;
  if (IsNarrowFloat(operand)) return BitWidth(operand) == 8 ? random.Among({kF32, kBF16, kF16}) : kF32;
  return IsInteger(operand) && BitWidth(operand) < 32 ? kS32 : operand;
}

}  // namespace

// Constants are folded and packed when they are compiled.
Value Generator::Weights(const Shape& shape) {
  if (random_.OneIn(2) || shape.element_count() > 70'000)
    return random_.OneIn(2) ? Like(shape) : Fresh(shape);
  const bool is_quantised = IsFloat(shape.type) && BitWidth(shape.type) >= 16 && random_.OneIn(5);
  const Dimensions order = random_.OneIn(4) ? random_.Permutation(shape.rank()) : Sequence(shape.rank());
  const Shape stored = {is_quantised ? random_.Among({kS8, kS4, kF8E4M3FN}) : shape.type,
                        Pick(shape.dimensions, order)};
  Value weights = builder_.Constant(random_.Array(stored, /*is_finite=*/true));
  weights = Keep(builder_.Transpose(weights, InversePermutation(order)), Random::kLargestWholeNumber);
  weights = Converted(weights, shape.type);
  if (shape.rank() == 0 || !random_.OneIn(4)) return weights;
  const int64_t axis = random_.Below(shape.rank());
  const Value scales =
      builder_.Constant(random_.Array({shape.type, {shape.dimensions[axis]}}, /*is_finite=*/true));
  return Combine(kMultiply, weights,
                 Keep(builder_.Broadcast(scales, shape.dimensions, {axis}), Random::kLargestWholeNumber));
}

// By a positive number, so that the sign of a zero does not depend on where the scale is applied.
Value Generator::Scaled(Value x) {
  x = Bounded(x, kLargestExactSum);
  const Shape scalar = {x.type()};
  const Value scale = random_.OneIn(3)
                          ? Number(scalar, 3)
                          : builder_.Select(Fresh({kPred}), Number(scalar, 2), Number(scalar, 3));
  return Keep(builder_.Binary(kMultiply, x, builder_.Broadcast(scale, x.dimensions())), 4 * BoundOf(x));
}

// The steps that a GPU's library can take in the same call, in their order.
Value Generator::Epilogue(Value z, bool tends_to_quantise) {
  const Shape shape = z.shape();
  if (shape.rank() == 0 || random_.OneIn(3)) return z;
  const bool has_room = BoundOf(z) <= kLargestExactSum / 4;
  if (has_room && random_.OneIn(4))
    z = Keep(builder_.Binary(kMultiply, z, Number(shape, random_.Among({2, -3}))), 4 * BoundOf(z));
  if (random_.OneIn(4))
    z = Combine(random_.Among({kAdd, kSubtract}), random_.OneIn(2) ? Like(shape) : Fresh(shape), z);
  if (random_.OneIn(2)) {
    const Value bias = Fresh({shape.type, {shape.dimensions.back()}});
    z = Combine(kAdd, z, Keep(builder_.Broadcast(bias, shape.dimensions, {shape.rank() - 1}), BoundOf(bias)));
  }
  if (!IsFloat(shape.type)) return z;
  if (random_.OneIn(8)) Keep(builder_.Compare(Comparison::Direction::kGt, z, Number(shape, 0)));
  if (random_.OneIn(2)) z = Combine(kMaximum, z, Number(shape, 0));
  if (BitWidth(shape.type) < 16 || !random_.OneIn(tends_to_quantise ? 2 : 10)) return z;
  const Value magnitudes = builder_.Unary(kAbs, z);
  Keep(builder_.Reduce(kMaximum, magnitudes, Number({shape.type}, -kUnbounded), Sequence(shape.rank())),
       BoundOf(z));
  if (random_.OneIn(2)) z = Scaled(z);
  const Value clamped = builder_.Infer(kClamp, {Number(shape, -448), z, Number(shape, 448)})->result();
  return Keep(builder_.Convert(clamped, kF8E4M3FN), std::max(1.25 * BoundOf(z), 448.0));
}

Value Generator::Contract(Value x, Value y, DotDimensions dot, ElementType type) {
  const int64_t terms = std::max<int64_t>(Product(Pick(x.dimensions(), dot.lhs_contracting)), 1);
  const double bound = std::sqrt(kLargestExactSum / 2 / terms);
  const bool is_gram = x == y;
  x = Bounded(x, bound);
  y = is_gram ? x : Bounded(y, bound);
  if (random_.OneIn(4)) {
    std::swap(x, y);
    std::swap(dot.lhs_batch, dot.rhs_batch);
    std::swap(dot.lhs_contracting, dot.rhs_contracting);
  }
  dot.highest_precision = random_.OneIn(5);
  const double largest = (IsComplex(type) ? 2 : 1.25) * terms * BoundOf(x) * BoundOf(y);
  Value product = Keep(builder_.Dot(x, y, dot, type), largest);
  if (random_.OneIn(8))
    product = Keep(builder_.Transpose(product, random_.Permutation(product.shape().rank())), largest);
  return Epilogue(product, BitWidth(x.type()) == 8 || x->opcode == kMultiply);
}

// With any dimension numbers.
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
  const int64_t columns = std::min({Affordable(kMostTerms) / count, elements_ * terms / count,
                                    2 * elements_ / std::max<int64_t>(Product(paired), 1), int64_t{140}});
  const Dimensions sizes = Joined(paired, random_.Sizes(random_.Among({0, 1, 1, 1, 1, 2}), columns));
  const Dimensions places = random_.OneIn(2) ? Sequence(sizes.size()) : random_.Permutation(sizes.size());
  dot.rhs_batch = Pick(places, Sequence(dot.lhs_batch.size()));
  dot.rhs_contracting = Pick(places, Sequence(dot.lhs_contracting.size(), dot.lhs_batch.size()));
  const ElementType type = ProductType(random_, x.type());
  const Value y = Weights({random_.OneIn(8) ? type : x.type(), Pick(sizes, InversePermutation(places))});
  return Contract(x, y, dot, type);
}

// Of the sizes and types for which there are register tiles and library calls.
Value Generator::MatrixProduct(Value x) {
  const ElementType stored = random_.Among({kF32, kF32, kF32, kF32, kF32, kBF16, kBF16, kF16, kF64, kS8, kS8,
                                            kU8, kS32, kC64, kF8E4M3FN, kF8E4M3FN, kF8E4M3FNUZ});
  if (elements_ >= 140'000 && repeats_ == 1 &&
      random_.OneIn(4)) {  // Only half of a large Gram matrix is computed.
    const int64_t axis = random_.Below(2), side = random_.Between(255, 270),
                  depth = random_.Between(511, 515);
    x = Fresh({kF32, axis == 0 ? Dimensions{depth, side} : Dimensions{side, depth}});
    return Contract(x, x, {{}, {}, {axis}, {axis}}, kF32);
  }
  if (elements_ >= 5000 &&
      random_.OneIn(5)) {  // Constant weights are packed, in panels if those divide them.
    const int64_t columns = random_.Among({48, 64, 100, 128, 128, 192}),
                  depth = 4096 / columns + random_.Below(40);
    const Value weights = builder_.Constant(random_.Array({kF32, {depth, columns}}, /*is_finite=*/true));
    bounds_[weights] = Random::kLargestWholeNumber;
    return Contract(Fresh({kF32, {random_.Size(40), depth}}), weights, {{}, {}, {1}, {0}}, kF32);
  }
  const Dimensions batch = random_.OneIn(4) ? Dimensions{random_.Size(4)} : Dimensions{};
  const int64_t room = elements_ / Product(batch), side = 1.5 * std::sqrt(room);
  const auto size = [&](int64_t most) {
    return random_.Size(std::min(most, random_.Among<int64_t>({side, side, side, side, 9, most})));
  };
  const int64_t depth = size(room / 5), rows = random_.OneIn(8) ? 1 : size(room / depth);
  const int64_t columns = size(std::min(room / std::max(rows, depth), Affordable(kMostTerms) / rows / depth));
  // Each side is stored either way round.
  const auto operand = [&](int64_t free, bool is_weights, Dimensions& contracting) {
    const bool is_depth_first = random_.OneIn(4) != is_weights;
    contracting = {std::ssize(batch) + !is_depth_first};
    const Shape shape = {stored,
                         Joined(batch, is_depth_first ? Dimensions{depth, free} : Dimensions{free, depth})};
    return is_weights ? Weights(shape) : random_.OneIn(3) ? Like(shape) : Fresh(shape);
  };
  DotDimensions dot = {.lhs_batch = Sequence(batch.size()), .rhs_batch = Sequence(batch.size())};
  Values operands = {operand(rows, false, dot.lhs_contracting), operand(columns, true, dot.rhs_contracting)};
  if (IsFloat(stored) && BitWidth(stored) == 8 && random_.OneIn(2)) {
    const ElementType wide = random_.Among({kF32, kBF16});
    for (Value& each : operands) each = Scaled(Converted(each, wide));
  }
  return Contract(operands[0], operands[1], dot, ProductType(random_, operands[0].type()));
}

Value Generator::Convolve(Value x, Convolution convolution, int64_t features) {
  Dimensions kernel = {features, x.dimensions()[convolution.input_layout[1]] / convolution.feature_groups};
  for (const WindowDimension& dimension : convolution.window.dimensions) kernel.push_back(dimension.size);
  const int64_t terms = Product(kernel) / features;
  // Winograd's errors grow with the factors.
  const double bound = std::min(std::sqrt(kLargestExactSum / 2 / terms), 8.0);
  Value weights =
      Bounded(Weights({x.type(), Pick(kernel, InversePermutation(convolution.kernel_layout))}), 8 * bound);
  // Whether padding is multiplied, and so turns an infinite weight into a NaN, is the backend's choice.
  if (weights->opcode != kConstant || weights.shape().element_count() <= 5000) weights = Finite(weights);
  x = Bounded(x, bound);
  convolution.highest_precision = random_.OneIn(8);
  Instruction* result =
      builder_.AddChecked({kConvolution, {Shape{ProductType(random_, x.type())}}, {x, weights}, convolution});
  const double largest = 2 * terms * BoundOf(x) * BoundOf(weights);
  return Epilogue(IsCorrectlyRounded(*result) ? Keep(result->result(), largest)
                                              : Snapped(result->result(), largest));
}

// With any layouts, window and groups.
Value Generator::Convolve(Value x) {
  const int64_t rank = x.shape().rank(), count = x.shape().element_count();
  const auto layout = [&] {  // Channels first, channels last, or anything.
    return random_.Among(
        {Sequence(rank), Joined({0, rank - 1}, Sequence(rank - 2, 1)), random_.Permutation(rank)});
  };
  Convolution convolution = {
      .input_layout = layout(), .kernel_layout = random_.Permutation(rank), .output_layout = layout()};
  const Dimensions input = Pick(x.dimensions(), convolution.input_layout);
  const int64_t most_taps = std::min<int64_t>(Affordable(kMostTerms / 4) / count + 1, 27);
  convolution.window = RandomWindow(DimensionSpan(input).subspan(2), /*may_dilate=*/true, most_taps);
  for (WindowDimension& dimension : convolution.window.dimensions) dimension.reversed = random_.OneIn(6);
  int64_t groups = 1;
  if (random_.OneIn(3)) {
    const int64_t axis = random_.OneIn(3) ? 0 : 1;
    groups = random_.OneIn(2) ? input[axis] : random_.Between(1, input[axis]);
    while (input[axis] % groups != 0) --groups;
    (axis == 0 ? convolution.batch_groups : convolution.feature_groups) = groups;
  }
  const int64_t room =
      std::min({Affordable(kMostTerms) / count / most_taps, elements_ * input[1] / count / groups,
                elements_ / input[1] / most_taps, int64_t{70}});
  return Convolve(x, convolution, groups * random_.Size(room));
}

// A layer of an image model, or one of its gradients.
Value Generator::ImageConvolution(Value) {
  const bool suits_winograd = elements_ >= 5000 && random_.OneIn(3);
  const bool is_depthwise = !suits_winograd && random_.OneIn(3);
  const auto features = [&] { return suits_winograd ? random_.Among({32, 32, 48}) : random_.Size(40); };
  const int64_t inputs = features(), outputs = is_depthwise ? inputs : features(),
                batch = random_.Between(1, 2);
  const int64_t pixels = std::min(elements_ / std::max(inputs, outputs),
                                  Affordable(kMostTerms) / (is_depthwise ? 4 : inputs) / outputs / 9);
  const int64_t rows = 2 + random_.Size(std::sqrt(pixels / batch)),
                columns = 2 + random_.Size(pixels / batch / rows);
  WindowDimension window = {.size = suits_winograd ? 3 : random_.Among({1, 2, 3, 3, 3, 5})};
  if (!suits_winograd && random_.OneIn(2)) {
    (random_.OneIn(2) ? window.stride : random_.OneIn(3) ? window.window_dilation : window.base_dilation) = 2;
  }
  const Dimensions layout = random_.OneIn(4) ? Sequence(4) : Dimensions{0, 3, 1, 2};
  Convolution convolution = {.window = {{window, window}},
                             .input_layout = layout,
                             .kernel_layout = random_.OneIn(3) ? Sequence(4) : Dimensions{3, 2, 0, 1},
                             .output_layout = layout};
  for (WindowDimension& each : convolution.window.dimensions) {
    each.padding_low = random_.OneIn(4) ? random_.Below(each.size) : each.size / 2;
    each.padding_high = random_.OneIn(4) ? random_.Below(each.size) : each.size / 2;
  }
  if (is_depthwise) convolution.feature_groups = inputs;
  const ElementType type = suits_winograd ? kF32 : random_.Among({kF32, kF32, kBF16, kF16, kF64, kS8});
  const Value images = Fresh({type, Pick({batch, inputs, rows, columns}, InversePermutation(layout))});
  return Convolve(images, convolution, outputs);
}

}  // namespace kiln
