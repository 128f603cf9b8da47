#include "xla/backends/gpu/libraries/array.h"

#include <algorithm>
#include <limits>
#include <memory>
#include <utility>

#include "xla/passes/counted_loop.h"
#include "xla/passes/elimination.h"

namespace kiln::gpu {
namespace {

using enum Opcode;

// Brings the arrays to one size, and to one type but for a condition.
Values Matched(Arrays arrays, size_t first_number = 0) {
  Dimensions sizes;
  ElementType type = arrays[first_number].type();
  for (const Array& array : arrays) {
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

Array Reduce(Opcode combiner, const Array& array, int64_t axis) {
  Dimensions sizes = array.sizes();
  sizes[axis] = 1;
  return array.With(array.builder().Reduce(combiner, array.value(), array.Like(0).value(), {axis}))
      .Reshaped(sizes);
}

Arrays Parameters(Builder& builder, const Arrays& like) {
  Arrays parameters;
  for (const Array& array : like) parameters.emplace_back(builder, builder.Parameter(array.value().shape()));
  return parameters;
}

}  // namespace

Array Array::Positions(int64_t axis) const {
  Dimensions line(sizes().size(), 1);
  line[axis] = size(axis);
  return With(builder_->Iota({ElementType::kS32, std::move(line)}, axis));
}

Array Array::Stretched(const Dimensions& sizes) const {
  return With(builder_->Broadcast(value_, sizes, Sequence(value_.shape().rank())));
}

Array Array::Padded(int64_t axis, int64_t low, int64_t high) const {
  const Dimensions zeros(sizes().size(), 0);
  Padding padding{zeros, zeros, zeros};
  padding.low[axis] = low;
  padding.high[axis] = high;
  return With(builder_->Pad(value_, Like(0).value(), std::move(padding)));
}

Values Array::StartsAt(int64_t axis, const Array& position) const {
  Values starts(sizes().size(), position.Like(0).value());
  starts[axis] = position.value();
  return starts;
}

Array Array::At(int64_t axis, const Array& position) const {
  Dimensions slice = sizes();
  slice[axis] = 1;
  return With(builder_->DynamicSlice(value_, StartsAt(axis, position), std::move(slice)));
}

Array Array::Updated(int64_t axis, const Array& position, const Array& slice) const {
  return With(builder_->DynamicUpdateSlice(value_, slice.As(type()).value(), StartsAt(axis, position)));
}

Array Apply(Opcode opcode, const Array& lhs, const Array& rhs) {
  if (IsComplex(lhs.type()) && !IsComplex(rhs.type()) && (opcode == kMultiply || opcode == kDivide)) {
    return Complex(Apply(opcode, Real(lhs), rhs), Apply(opcode, Imag(lhs), rhs));
  }
  return lhs.With(lhs.builder().Infer(opcode, Matched({lhs, rhs}))->result());
}

Array Compare(Comparison::Direction direction, const Array& lhs, const Array& rhs) {
  return lhs.With(lhs.builder().Infer(kCompare, Matched({lhs, rhs}), Comparison{direction})->result());
}

Array Choose(const Array& condition, const Array& on_true, const Array& on_false) {
  return condition.With(
      condition.builder().Infer(kSelect, Matched({condition, on_true, on_false}, 1))->result());
}

Array Conjugate(const Array& array) { return array.With(kiln::Conjugate(array.builder(), array.value())); }

Array Sum(const Array& array, int64_t axis) { return Reduce(kAdd, array, axis); }

Array Largest(const Array& array, int64_t axis) {
  return Reduce(array.type() == ElementType::kPred ? kOr : kMaximum, array, axis);
}

Array Norm(const Array& array, int64_t axis) {
  const Array magnitudes = Abs(array), largest = Largest(magnitudes, axis);
  const Array scaled = magnitudes / Where(Equal(largest, 0), 1, largest);
  return Sqrt(Sum(scaled * scaled, axis)) * largest;
}

Array Concatenate(const Arrays& arrays, int64_t axis) {
  return arrays[0].With(arrays[0].builder().Concatenate(ValuesOf(arrays), axis));
}

Array MatrixProduct(const Array& lhs, const Array& rhs) {
  return lhs.With(lhs.builder().Dot(lhs.value(), rhs.value(),
                                    {{kBatch}, {kBatch}, {kColumns}, {kRows}, /*highest_precision=*/true},
                                    lhs.type()));
}

Array Identity(const Array& like, int64_t rows, int64_t columns) {
  const Array ones = like.Filled(1, {like.size(kBatch), rows, columns});
  return Where(Equal(ones.Positions(kRows), ones.Positions(kColumns)), ones, 0);
}

// In the flat matrix, the diagonal is every (columns + 1)th element.
Array Diagonal(const Array& matrix) {
  const int64_t columns = matrix.size(kColumns), count = std::min(matrix.size(kRows), columns);
  const Array flat = matrix.Reshaped({matrix.size(kBatch), 1, matrix.size(kRows) * columns});
  const int64_t limit = count == 0 ? 0 : (count - 1) * (columns + 1) + 1;
  return matrix.With(matrix.builder().SliceAlong(flat.value(), kColumns, 0, limit, columns + 1));
}

Array Hermitian(const Array& matrix, bool lower) {
  const Array rows = matrix.Positions(kRows), columns = matrix.Positions(kColumns);
  return Where(Equal(rows, columns), Real(matrix),
               Where(lower ? rows > columns : rows < columns, matrix, Adjoint(matrix)));
}

double Epsilon(ElementType type) {
  return ComponentType(type) == ElementType::kF64 ? std::numeric_limits<double>::epsilon()
                                                  : std::numeric_limits<float>::epsilon();
}

Arrays ForEachTrip(int64_t count, const Arrays& state, LoopStep step) {
  Builder& builder = state[0].builder();
  return ArraysOf(builder,
                  CountedLoop(builder, count, ValuesOf(state), [&](Builder& body, Value trip, Values values) {
                    return ValuesOf(step({body, trip}, ArraysOf(body, values)));
                  }));
}

Arrays ForEachStep(int64_t count, bool reverse, const Arrays& state, LoopStep step) {
  Builder& builder = state[0].builder();
  return ArraysOf(
      builder,
      ForEachPivot(builder, count, reverse, ValuesOf(state), [&](const Pivot& pivot, const Values& values) {
        return ValuesOf(step({pivot.builder(), pivot.k()}, ArraysOf(pivot.builder(), values)));
      }));
}

Arrays WhileAny(const Arrays& state, absl::FunctionRef<Arrays(const Arrays& state)> step) {
  const auto condition = std::make_shared<Computation>(), body = std::make_shared<Computation>();
  condition->name = "any_is_unfinished";
  body->name = "iteration";
  Builder test(condition.get()), inner(body.get());
  const Array flags = Parameters(test, state).back();
  condition->results = {Largest(flags.Reshaped({Product(flags.sizes())}), 0).Reshaped({}).value()};
  body->results = ValuesOf(step(Parameters(inner, state)));
  Builder& builder = state[0].builder();
  return ArraysOf(builder, builder.Infer(kWhile, ValuesOf(state), {}, {condition, body})->results());
}

Arrays ArraysOf(Builder& builder, ValueSpan values) {
  Arrays arrays;
  for (const Value value : values) arrays.emplace_back(builder, value);
  return arrays;
}

Values ValuesOf(const Arrays& arrays) {
  Values values;
  for (const Array& array : arrays) values.push_back(array.value());
  return values;
}

}  // namespace kiln::gpu
