// Operations that are not correctly rounded.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "xla/testing/generator.h"

namespace kiln {
namespace {

using enum Opcode;
using enum ElementType;

constexpr Opcode kFunctions[] = {kRsqrt,    kCbrt, kExp, kExpm1, kLog,  kLog1p,
                                 kLogistic, kSin,  kCos, kTan,   kTanh, kErf};

// The evaluator's work for each element of a transform.
int64_t SumOfPrimeFactors(int64_t number) {
  int64_t sum = 0;
  for (int64_t factor = 2; number > 1; ++factor) {
    for (; number % factor == 0; number /= factor) sum += factor;
  }
  return sum;
}

}  // namespace

// Four times any of these functions of a whole number up to 8 is over 60 ULPs of an f32 from a tie.
Value Generator::Function(Value x) {
  if (x.type() != kF64) x = Converted(x, kF32);
  const Value value = builder_.Unary(random_.Among(kFunctions), Bounded(x, 8));
  return Snapped(builder_.Binary(kMultiply, value, Number(x.shape(), 4)), 4 * std::exp(8));
}

Value Generator::Inexact(Value x) {
  const Shape shape = x.shape();
  const bool has_rows = shape.rank() > 0 && shape.element_count() > 0;
  if (has_rows && !IsNarrowFloat(shape.type) && random_.OneIn(IsComplex(shape.type) ? 3 : 8)) {
    return Finish(Transform(Finite(Bounded(x, 1000))));
  }
  if (has_rows && IsFloat(shape.type) && random_.OneIn(3)) {
    const int64_t axis = random_.OneIn(3) ? random_.Below(shape.rank()) : shape.rank() - 1;
    // The tolerance of a longer sum would hide a missing term.
    if (shape.dimensions[axis] <= 2100) return Finish(Softmax(Bounded(x, 1e6), axis));
  }
  x = Bounded(x, 8);
  if (IsComplex(shape.type)) {
    if (random_.OneIn(2)) {
      return Finish(builder_.Unary(random_.Among({kAbs, kSign, kExp, kExpm1, kSin, kCos, kTan, kTanh}), x));
    }
    // Away from poles and branch cuts.
    const Value y = builder_.Binary(kAdd, x, Number(shape, 9));
    if (random_.OneIn(3)) return Finish(builder_.Binary(kDivide, Bounded(Like(shape), 1000), y));
    return Finish(builder_.Unary(random_.Among({kSqrt, kRsqrt, kCbrt, kLog, kLog1p, kLogistic}), y));
  }
  if (!random_.OneIn(3)) return Finish(builder_.Unary(random_.Among(kFunctions), x));
  const Value y = random_.OneIn(2) ? Bounded(Like(shape), 8)
                                   : Number(shape, random_.Among({-1.0, -0.5, 0.0, 0.5, 1.0, 2.0, 3.0}));
  return Finish(builder_.Binary(random_.Among({kPower, kPower, kAtan2}), x, y));
}

Value Generator::Softmax(Value x, int64_t axis) {
  const auto along_rows = [&](Opcode combiner, Value array, double initial) {
    const Value statistic = builder_.Reduce(combiner, array, Number({x.type()}, initial), {axis});
    return builder_.Broadcast(statistic, x.dimensions(), Complement(x.shape().rank(), {axis}));
  };
  const Value weights =
      builder_.Unary(kExp, builder_.Binary(kSubtract, x, along_rows(kMaximum, x, -kUnbounded)));
  return builder_.Binary(kDivide, weights, along_rows(kAdd, weights, 0));
}

// Of a product and a bias, as jax.nn.gelu writes it.
Value Generator::Gelu(Value) {
  const ElementType type = random_.Among({kF32, kF32, kBF16, kF16});
  const int64_t side = 16 + random_.Size(std::sqrt(elements_)), depth = 16 + random_.Size(48);
  const auto small = [&](const Dimensions& sizes) { return Finite(Bounded(Fresh({type, sizes}), 1)); };
  Value z = builder_.Dot(small({side, depth}), small({depth, side}), {{}, {}, {1}, {0}}, type);
  if (random_.OneIn(2)) z = builder_.Binary(kAdd, z, builder_.Broadcast(small({side}), z.dimensions(), {1}));
  if (random_.OneIn(3)) Finish(z);
  const auto times = [&](double number, Value x) {
    return builder_.Binary(kMultiply, Number(z.shape(), number), x);
  };
  const Value cube = builder_.Binary(kMultiply, builder_.Binary(kMultiply, z, z), z);
  const Value inner =
      times(std::numbers::sqrt2 * std::numbers::inv_sqrtpi, builder_.Binary(kAdd, z, times(0.044715, cube)));
  const Value twice_cdf = builder_.Binary(kAdd, Number(z.shape(), 1), builder_.Unary(kTanh, inner));
  return Finish(builder_.Binary(kMultiply, z, times(0.5, twice_cdf)));
}

// The scores are exact in every type.
Value Generator::Attention(Value) {
  const ElementType type = random_.Among({kF32, kF32, kBF16, kF16});
  const int64_t heads = random_.Between(1, 3), rows = 12 + random_.Size(56), keys = 28 + random_.Size(104);
  const int64_t size = 4 + random_.Size(60);
  const auto small = [&](const Dimensions& sizes) { return Finite(Bounded(Fresh({type, sizes}), 2)); };
  const Value queries = small({heads, rows, size});
  Value scores = builder_.Dot(queries, small({heads, keys, size}), {{0}, {0}, {2}, {2}}, type);
  scores = builder_.Binary(kMultiply, scores, Number(scores.shape(), 0.125));
  if (random_.OneIn(2)) {
    const Shape positions = {kS32, {rows, keys}};
    const Value is_past = builder_.Compare(Comparison::Direction::kGe, builder_.Iota(positions, 0),
                                           builder_.Iota(positions, 1));
    scores = builder_.Select(builder_.Broadcast(is_past, scores.dimensions(), {1, 2}), scores,
                             Number(scores.shape(), -kUnbounded));
  }
  const Value values = small({heads, keys, random_.OneIn(2) ? size : 4 + random_.Size(60)});
  const Value mixed = builder_.Dot(Softmax(scores, 2), values, {{0}, {0}, {2}, {1}}, type);
  return Finish(random_.OneIn(2) ? mixed : builder_.Transpose(mixed, {1, 0, 2}));
}

// The lengths are smooth, or have a prime factor on either side of the largest butterfly of a CPU or GPU.
Value Generator::Fourier(Value) {
  int64_t length = random_.OneIn(3) ? random_.Among({11, 13, 53, 59, 127, 131, 257}) : 1;
  for (const int64_t most = random_.OneIn(2) ? elements_ : std::sqrt(elements_); length * 2 <= most;) {
    length *= random_.Among({2, 2, 2, 2, 3, length * 5 <= most ? 5 : 2, length * 7 <= most ? 7 : 2});
  }
  const Dimensions sizes = Joined(random_.Sizes(random_.Below(3), elements_ / length), {length});
  if (Product(sizes) == 0) return {};
  const Value x = Finite(Bounded(Fresh({random_.Among({kC64, kC64, kC128, kF32, kF64}), sizes}), 1000));
  if (random_.OneIn(2)) return Finish(Transform(x));
  // JAX transforms other axes between transposes.
  const Dimensions order = random_.Permutation(sizes.size());
  Value moved = builder_.Transpose(x, order);
  if (random_.OneIn(2)) moved = builder_.Binary(kAdd, moved, Number(moved.shape(), 1));
  if (random_.OneIn(3)) {
    const Dimensions zeros(sizes.size(), 0);
    Padding padding = {zeros, zeros, zeros};
    padding.high.back() = random_.Between(1, 3);
    moved = builder_.Pad(moved, Number({x.type()}, 0), padding);
  }
  const Value spectrum = Transform(moved);
  return Finish(builder_.Transpose(spectrum, random_.OneIn(3) ? order : InversePermutation(order)));
}

Value Generator::Transform(Value x) {
  const int64_t rank = x.shape().rank();
  Fft fft = {Fft::Kind::kRealForward, {}};
  fft.lengths.assign(x.dimensions().end() - random_.Between(1, std::min<int64_t>(rank, 3)),
                     x.dimensions().end());
  if (IsComplex(x.type())) {
    fft.kind = random_.Among({Fft::Kind::kForward, Fft::Kind::kInverse, Fft::Kind::kRealInverse});
  }
  if (fft.kind == Fft::Kind::kRealInverse) {
    fft.lengths.back() = std::max<int64_t>(2 * fft.lengths.back() - random_.Between(1, 2), 1);
  }
  if (SumOfPrimeFactors(Product(fft.lengths)) * x.shape().element_count() > 10'000'000) return x;
  return builder_.Infer(kFft, {x}, fft)->result();
}

// The matrices are diagonally dominant. Their two triangles differ, so reading the wrong one shows.
Value Generator::Triangular(Value) {
  const int64_t order = random_.Size(std::min<int64_t>(std::sqrt(elements_) + 2, random_.Among({9, 40})));
  const Dimensions batch = random_.Sizes(random_.Below(3), std::min<int64_t>(elements_ / order / order, 70));
  const Shape shape = {random_.Among({kF32, kF32, kF64, kC64, kC128, kBF16}), Joined(batch, {order, order})};
  Triangle triangle = {.lower = random_.OneIn(2)};
  const Shape positions = shape.WithType(kS32);
  const Value is_diagonal =
      builder_.Compare(Comparison::Direction::kEq, builder_.Iota(positions, shape.rank() - 1),
                       builder_.Iota(positions, shape.rank() - 2));
  const Value small = builder_.Binary(kMultiply, Finite(Bounded(Like(shape), 8)), Number(shape, 0x1p-9));
  const Value matrix = builder_.Select(is_diagonal, Number(shape, 1.25), small);
  if (random_.OneIn(2)) return Finish(builder_.Infer(kCholesky, {matrix}, triangle)->result());

  triangle.left_side = random_.OneIn(2);
  triangle.unit_diagonal = random_.OneIn(3);
  triangle.transpose = static_cast<Triangle::Transpose>(random_.Below(3));
  Shape right = shape;
  right.dimensions.end()[triangle.left_side ? -1 : -2] = random_.Size(20);
  return Finish(
      builder_.Infer(kTriangularSolve, {matrix, Finite(Bounded(Like(right), 1000))}, triangle)->result());
}

}  // namespace kiln
