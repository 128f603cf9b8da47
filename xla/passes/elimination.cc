#include "xla/passes/elimination.h"

#include <utility>

#include "xla/passes/counted_loop.h"

namespace kiln {
namespace {

constexpr int64_t kMaxUnrolledPivots = 8;

Value Index(Builder& builder, int64_t number) { return builder.Splat({ElementType::kS32}, number); }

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

Value Conjugate(Builder& builder, Value value) {
  if (!IsComplex(value.type())) return value;
  return builder.Binary(Opcode::kComplex, builder.Unary(Opcode::kReal, value),
                        builder.Unary(Opcode::kNegate, builder.Unary(Opcode::kImag, value)));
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
    for (int64_t i = 0; i < count; ++i) {
      state = step(Pivot(builder, Index(builder, reverse ? count - 1 - i : i)), state);
    }
    return state;
  }

  return CountedLoop(builder, count, std::move(state), [&](Builder& body, Value done, Values carried) {
    const Value k = reverse ? body.Binary(Opcode::kSubtract, Index(body, count - 1), done) : done;
    return step(Pivot(body, k), carried);
  });
}

}  // namespace kiln
