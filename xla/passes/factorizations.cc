#include "xla/passes/factorizations.h"

#include <algorithm>
#include <limits>
#include <variant>

#include "xla/passes/elimination.h"

namespace kiln {
namespace {

using enum Opcode;
using enum Comparison::Direction;
using enum ElementType;

constexpr int32_t kNoRow = std::numeric_limits<int32_t>::max();

DimensionSpan BatchOf(Value matrix) {
  return DimensionSpan(matrix.dimensions()).first(matrix.shape().rank() - 2);
}

// One more than the number of the first diagonal element that has `failed`, or zero.
Value Info(Builder& builder, Value failed) {
  const int64_t rank = failed.shape().rank();
  const Value rows = RowNumbers(builder, failed), none = builder.Splat({kS32}, kNoRow);
  const Value counts =
      builder.Binary(kAnd, failed, builder.Compare(kEq, rows, ColumnNumbers(builder, failed)));
  const Value candidates = builder.Select(counts, rows, builder.Broadcast(none, rows.dimensions()));
  const Value first = builder.Reduce(kMinimum, candidates, none, {rank - 2, rank - 1});
  return builder.Select(builder.Compare(kEq, first, builder.Broadcast(none, first.dimensions())),
                        builder.Splat(first.shape(), 0),
                        builder.Binary(kAdd, first, builder.Splat(first.shape(), 1)));
}

// Reduces each column to one row.
Value ReduceRows(Builder& builder, Opcode combiner, Value matrix, double initial) {
  const int64_t rows = matrix.shape().rank() - 2;
  Dimensions sizes = matrix.dimensions();
  sizes[rows] = 1;
  return builder.Reshape(builder.Reduce(combiner, matrix, builder.Splat({matrix.type()}, initial), {rows}),
                         sizes);
}

// LAPACK compares complex numbers by the sums of their parts' magnitudes.
Value Magnitudes(Builder& builder, Value value) {
  if (!IsComplex(value.type())) return builder.Unary(kAbs, value);
  return builder.Binary(kAdd, Magnitudes(builder, builder.Unary(kReal, value)),
                        Magnitudes(builder, builder.Unary(kImag, value)));
}

// The first row from k on with the largest magnitude in column k; k itself if a NaN is among them.
Value PivotRow(const Pivot& pivot, Value matrix) {
  Builder& builder = pivot.builder();
  const Value magnitudes = Magnitudes(builder, pivot.Column(matrix)), rows = RowNumbers(builder, magnitudes);
  const Value open = pivot.Choose(rows, builder.Splat(magnitudes.shape(), -1), magnitudes, magnitudes);
  const Value largest = Stretch(builder, ReduceRows(builder, kMaximum, open, -1), open);
  const Value candidates =
      builder.Select(builder.Compare(kLt, open, largest), builder.Splat(rows.shape(), kNoRow), rows);
  const Value first = ReduceRows(builder, kMinimum, candidates, kNoRow);
  return builder.Binary(kMaximum, first, pivot.Number(first));
}

// The state is the matrix, and a row of the pivots' row numbers.
Values GetrfStep(const Pivot& pivot, const Values& state) {
  Builder& builder = pivot.builder();
  const Value matrix = state[0], pivots = state[1], chosen = PivotRow(pivot, matrix);
  const Value rows = RowNumbers(builder, matrix),
              is_chosen = builder.Compare(kEq, rows, Stretch(builder, chosen, matrix));
  // Adding -0 changes no number.
  const Value top =
      ReduceRows(builder, kAdd, builder.Select(is_chosen, matrix, builder.Splat(matrix.shape(), -0.0)), -0.0);
  const Value below = builder.Select(is_chosen, Stretch(builder, pivot.Row(matrix), matrix), matrix);

  const Value column = pivot.Column(below), divisor = Stretch(builder, pivot.Column(top), column);
  const Value singular = builder.Compare(kEq, divisor, builder.Splat(column.shape(), 0));
  const Value scaled = builder.Select(singular, column, builder.Binary(kDivide, column, divisor));
  const Value eliminated =
      pivot.Choose(ColumnNumbers(builder, matrix), below, Stretch(builder, scaled, matrix),
                   SubtractOuterProduct(builder, below, scaled, top));
  return {pivot.Choose(rows, matrix, Stretch(builder, top, matrix), eliminated),
          pivot.Choose(ColumnNumbers(builder, pivots), pivots, Stretch(builder, chosen, pivots), pivots)};
}

}  // namespace

Values Potrf(Builder& builder, Value matrix, bool lower) {
  const Value factor = builder.Infer(kCholesky, {matrix}, Triangle{.lower = lower})->result();
  const Value written =
      builder.Compare(lower ? kGe : kLe, RowNumbers(builder, matrix), ColumnNumbers(builder, matrix));
  const Value real = builder.Convert(factor, ComponentType(factor.type()));
  const Value positive = builder.Compare(kGt, real, builder.Splat(real.shape(), 0));
  return {builder.Select(written, factor, matrix), Info(builder, builder.Unary(kNot, positive))};
}

Values Getrf(Builder& builder, Value matrix) {
  const int64_t count = std::min(matrix.dimensions().end()[-2], matrix.dimensions().back());
  const Shape pivots{kS32, Joined(BatchOf(matrix), {count})};
  const Value unset = builder.Splat({kS32, Joined(BatchOf(matrix), {1, count})}, 0);
  const Values state = ForEachPivot(builder, count, /*reverse=*/false, {matrix, unset}, GetrfStep);
  return {state[0],
          builder.Binary(kAdd, builder.Reshape(state[1], pivots.dimensions), builder.Splat(pivots, 1)),
          Info(builder, builder.Compare(kEq, state[0], builder.Splat(matrix.shape(), 0)))};
}

char LapackOption(const CustomCall& call, std::string_view name) {
  const auto found = std::ranges::find(call.attributes, name, &ForeignAttribute::name);
  const Literal* letter = found == call.attributes.end() ? nullptr : std::get_if<Literal>(&found->value);
  return letter && letter->shape() == Shape{kU8} ? static_cast<char>(letter->GetBits(0)) : '\0';
}

bool IsColumnMajor(const std::vector<Dimensions>& layouts, size_t position, int64_t rank) {
  Dimensions layout = {rank - 2, rank - 1};
  for (int64_t i = rank - 3; i >= 0; --i) layout.push_back(i);
  return position < layouts.size() && layouts[position] == layout;
}

}  // namespace kiln
