#include "xla/passes/elimination.h"

#include <memory>
#include <utility>

namespace kiln {
namespace {

constexpr int64_t kMaxUnrolledPivots = 8;

Value Index(Builder& builder, int64_t number) { return builder.Splat({ElementType::kS32}, number); }

Values Parameters(Builder& builder, const Values& like) {
  Values parameters;
  for (const Value value : like) parameters.push_back(builder.Parameter(value.shape()));
  return parameters;
}

}  // namespace

Value RowNumbers(Builder& builder, Value matrix) {
  return builder.Iota(matrix.shape().WithType(ElementType::kS32), matrix.shape().rank() - 2);
}

Value ColumnNumbers(Builder& builder, Value matrix) {
  return builder.Iota(matrix.shape().WithType(ElementType::kS32), matrix.shape().rank() - 1);
}

Value Stretch(Builder& builder, Value part, Value like) {
  return builder.Broadcast(part, like.dimensions(), Sequence(like.shape().rank()));
}

Value SubtractOuterProduct(Builder& builder, Value matrix, Value column, Value row) {
  const Value product =
      builder.Binary(Opcode::kMultiply, Stretch(builder, column, matrix), Stretch(builder, row, matrix));
  return builder.Binary(Opcode::kSubtract, matrix, product);
}

Value Pivot::Number(Value like) const { return builder_.Broadcast(k_, like.dimensions()); }

Value Pivot::Choose(Value numbers, Value before, Value at, Value after) const {
  const Value k = Number(numbers);
  const Value rest =
      at == after ? at : builder_.Select(builder_.Compare(Comparison::Direction::kEq, numbers, k), at, after);
  return builder_.Select(builder_.Compare(Comparison::Direction::kLt, numbers, k), before, rest);
}

Value Pivot::Take(Value matrix, int64_t dimension) const {
  Values starts(matrix.shape().rank(), Index(builder_, 0));
  Dimensions sizes = matrix.dimensions();
  starts[dimension] = k_;
  sizes[dimension] = 1;
  return builder_.DynamicSlice(matrix, starts, std::move(sizes));
}

Values ForEachPivot(Builder& builder, int64_t count, bool reverse, Values state,
                    absl::FunctionRef<Values(const Pivot&, const Values&)> step) {
  if (count <= kMaxUnrolledPivots) {
    for (int64_t i = 0; i < count; ++i)
      state = step(Pivot(builder, Index(builder, reverse ? count - 1 - i : i)), state);
    return state;
  }

  state.push_back(Index(builder, 0));
  const auto condition = std::make_shared<Computation>(), body = std::make_shared<Computation>();
  condition->name = "has_pivot";
  body->name = "eliminate";
  Builder test(condition.get()), inner(body.get());
  condition->results = {
      test.Compare(Comparison::Direction::kLt, Parameters(test, state).back(), Index(test, count))};

  Values carried = Parameters(inner, state);
  const Value done = carried.back();
  carried.pop_back();
  const Value k = reverse ? inner.Binary(Opcode::kSubtract, Index(inner, count - 1), done) : done;
  body->results = step(Pivot(inner, k), carried);
  body->results.push_back(inner.Binary(Opcode::kAdd, done, Index(inner, 1)));

  state = builder.Infer(Opcode::kWhile, state, {}, {condition, body})->results();
  state.pop_back();
  return state;
}

}  // namespace kiln
