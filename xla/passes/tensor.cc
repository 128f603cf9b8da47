#include "xla/passes/tensor.h"

#include <algorithm>
#include <limits>
#include <memory>
#include <utility>

#include "xla/passes/counted_loop.h"

namespace kiln {
namespace {

using enum Opcode;

constexpr int64_t kMaxUnrolledSteps = 8;

// Brings the arrays to one size, and to one type but for a condition.
Values Matched(Tensors arrays, size_t first_number = 0) {
  Dimensions sizes;
  ElementType type = arrays[first_number].type();
  for (const Tensor& array : arrays) {
    if (sizes.empty()) sizes = array.sizes();
    for (size_t i = 0; i < array.sizes().size(); ++i) {
      if (sizes[i] == 1) sizes[i] = array.size(i);
    }
    if (IsComplex(array.type())) type = array.type();
  }
  for (size_t i = 0; i < arrays.size(); ++i) {
    arrays[i] = (i < first_number ? arrays[i] : arrays[i].As(type)).Stretched(sizes);
  }
  return ValuesOf(arrays);
}

Tensors Parameters(Builder& builder, const Tensors& like) {
  Tensors parameters;
  for (const Tensor& array : like) parameters.emplace_back(builder, builder.Parameter(array.value().shape()));
  return parameters;
}

}  // namespace

Tensor Tensor::Positions(int64_t axis) const {
  Dimensions line(sizes().size(), 1);
  line[Axis(axis)] = size(axis);
  return With(builder_->Iota({ElementType::kS32, std::move(line)}, Axis(axis)));
}

Tensor Tensor::Stretched(const Dimensions& sizes) const {
  return With(builder_->Broadcast(value_, sizes, Sequence(value_.shape().rank())));
}

Tensor Tensor::Transposed() const {
  Dimensions permutation = Sequence(rank());
  std::swap(permutation[Axis(kRows)], permutation[Axis(kColumns)]);
  return Permuted(std::move(permutation));
}

Tensor Tensor::Reversed(Dimensions axes) const {
  for (int64_t& axis : axes) axis = Axis(axis);
  return With(builder_->Reverse(value_, std::move(axes)));
}

Tensor Tensor::Padded(int64_t axis, int64_t low, int64_t high) const {
  const Dimensions zeros(sizes().size(), 0);
  Padding padding{zeros, zeros, zeros};
  padding.low[Axis(axis)] = low;
  padding.high[Axis(axis)] = high;
  return With(builder_->Pad(value_, Like(0).value(), std::move(padding)));
}

Values Tensor::StartsAt(int64_t axis, const Tensor& position) const {
  Values starts(sizes().size(), position.Like(0).value());
  starts[Axis(axis)] = position.value();
  return starts;
}

Tensor Tensor::At(int64_t axis, const Tensor& position) const {
  Dimensions slice = sizes();
  slice[Axis(axis)] = 1;
  return With(builder_->DynamicSlice(value_, StartsAt(axis, position), std::move(slice)));
}

Tensor Tensor::Updated(int64_t axis, const Tensor& position, const Tensor& slice) const {
  return With(builder_->DynamicUpdateSlice(value_, slice.As(type()).value(), StartsAt(axis, position)));
}

Tensor Apply(Opcode opcode, const Tensor& lhs, const Tensor& rhs) {
  if (IsComplex(lhs.type()) && !IsComplex(rhs.type()) && (opcode == kMultiply || opcode == kDivide)) {
    return Complex(Apply(opcode, Real(lhs), rhs), Apply(opcode, Imag(lhs), rhs));
  }
  return lhs.With(lhs.builder().Infer(opcode, Matched({lhs, rhs}))->result());
}

Tensor Compare(Comparison::Direction direction, const Tensor& lhs, const Tensor& rhs) {
  return lhs.With(lhs.builder().Infer(kCompare, Matched({lhs, rhs}), Comparison{direction})->result());
}

Tensor Choose(const Tensor& condition, const Tensor& on_true, const Tensor& on_false) {
  return condition.With(
      condition.builder().Infer(kSelect, Matched({condition, on_true, on_false}, 1))->result());
}

Tensor AroundPivot(const Tensor& k, int64_t axis, const Tensor& before, const Tensor& at,
                   const Tensor& after) {
  const Tensor positions = after.Positions(axis);
  return Choose(positions < k, before, Choose(Equal(positions, k), at, after));
}

Tensor Conjugate(const Tensor& array) {
  return IsComplex(array.type()) ? Complex(Real(array), -Imag(array)) : array;
}

Tensor Reduce(Opcode combiner, const Tensor& array, int64_t axis, double initial) {
  Dimensions sizes = array.sizes();
  sizes[array.Axis(axis)] = 1;
  return array
      .With(array.builder().Reduce(combiner, array.value(), array.Like(initial).value(), {array.Axis(axis)}))
      .Reshaped(sizes);
}

Tensor Sum(const Tensor& array, int64_t axis) { return Reduce(kAdd, array, axis, 0); }

Tensor Largest(const Tensor& array, int64_t axis) {
  return Reduce(array.type() == ElementType::kPred ? kOr : kMaximum, array, axis, 0);
}

Tensor Norm(const Tensor& array, int64_t axis) {
  const Tensor magnitudes = Abs(array), largest = Largest(magnitudes, axis);
  const Tensor scaled = magnitudes / Where(Equal(largest, 0), 1, largest);
  return Sqrt(Sum(scaled * scaled, axis)) * largest;
}

Tensor Concatenate(const Tensors& arrays, int64_t axis) {
  return arrays[0].With(arrays[0].builder().Concatenate(ValuesOf(arrays), arrays[0].Axis(axis)));
}

Tensor MatrixProduct(const Tensor& lhs, const Tensor& rhs) {
  return lhs.With(lhs.builder().Dot(
      lhs.value(), rhs.value(),
      {{kBatch}, {kBatch}, {lhs.Axis(kColumns)}, {rhs.Axis(kRows)}, /*highest_precision=*/true}, lhs.type()));
}

Tensor Identity(const Tensor& like, int64_t rows, int64_t columns) {
  const Tensor ones = like.Filled(1, {like.size(kBatch), rows, columns});
  return Where(Equal(ones.Positions(kRows), ones.Positions(kColumns)), ones, 0);
}

// In the flat matrix, the diagonal is every (columns + 1)th element.
Tensor Diagonal(const Tensor& matrix) {
  const int64_t columns = matrix.size(kColumns), count = std::min(matrix.size(kRows), columns);
  const Tensor flat = matrix.Reshaped({matrix.size(kBatch), 1, matrix.size(kRows) * columns});
  const int64_t limit = count == 0 ? 0 : (count - 1) * (columns + 1) + 1;
  return matrix.With(matrix.builder().SliceAlong(flat.value(), flat.Axis(kColumns), 0, limit, columns + 1));
}

Tensor Hermitian(const Tensor& matrix, bool lower) {
  const Tensor rows = matrix.Positions(kRows), columns = matrix.Positions(kColumns);
  return Where(Equal(rows, columns), Real(matrix),
               Where(lower ? rows > columns : rows < columns, matrix, Adjoint(matrix)));
}

double Epsilon(ElementType type) {
  return ComponentType(type) == ElementType::kF64 ? std::numeric_limits<double>::epsilon()
                                                  : std::numeric_limits<float>::epsilon();
}

Tensors ForEachTrip(int64_t count, const Tensors& state, LoopStep step) {
  Builder& builder = state[0].builder();
  return TensorsOf(
      builder, CountedLoop(builder, count, ValuesOf(state), [&](Builder& body, Value trip, Values values) {
        return ValuesOf(step({body, trip}, TensorsOf(body, values)));
      }));
}

Tensors ForEachStep(int64_t count, bool reverse, const Tensors& state, LoopStep step) {
  if (count > kMaxUnrolledSteps) {
    return ForEachTrip(count, state, [&](const Tensor& trip, const Tensors& carried) {
      return step(reverse ? trip.Like(count - 1) - trip : trip, carried);
    });
  }
  Builder& builder = state[0].builder();
  Tensors current = state;
  for (int64_t i = 0; i < count; ++i) {
    current = step({builder, builder.Splat({ElementType::kS32}, reverse ? count - 1 - i : i)}, current);
  }
  return current;
}

Tensors WhileAny(const Tensors& state, absl::FunctionRef<Tensors(const Tensors& state)> step) {
  const auto condition = std::make_shared<Computation>(), body = std::make_shared<Computation>();
  condition->name = "any_is_unfinished";
  body->name = "iteration";
  Builder test(condition.get()), inner(body.get());
  const Tensor flags = Parameters(test, state).back();
  condition->results = {Largest(flags.Reshaped({Product(flags.sizes())}), 0).Reshaped({}).value()};
  body->results = ValuesOf(step(Parameters(inner, state)));
  Builder& builder = state[0].builder();
  return TensorsOf(builder, builder.Infer(kWhile, ValuesOf(state), {}, {condition, body})->results());
}

Tensors TensorsOf(Builder& builder, ValueSpan values) {
  Tensors arrays;
  for (const Value value : values) arrays.emplace_back(builder, value);
  return arrays;
}

Values ValuesOf(const Tensors& arrays) {
  Values values;
  for (const Tensor& array : arrays) values.push_back(array.value());
  return values;
}

}  // namespace kiln
