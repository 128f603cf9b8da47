#include "xla/passes/factorizations.h"

#include <algorithm>
#include <limits>
#include <variant>

#include "xla/passes/tensor.h"

namespace kiln {
namespace {

using enum Opcode;
using enum ElementType;

constexpr int32_t kNoRow = std::numeric_limits<int32_t>::max();

Dimensions BatchOf(const Tensor& matrix) { return {matrix.sizes().begin(), matrix.sizes().end() - 2}; }

// One more than the number of the first diagonal element that has `failed`, or zero.
Value Info(const Tensor& failed) {
  const Tensor rows = failed.Positions(kRows);
  const Tensor candidates = Where(failed & Equal(rows, failed.Positions(kColumns)), rows, kNoRow);
  const Tensor first = failed.With(failed.builder().Reduce(
      kMinimum, candidates.value(), rows.Like(kNoRow).value(), {failed.Axis(kRows), failed.Axis(kColumns)}));
  return Where(Equal(first, kNoRow), 0, first + 1).value();
}

// The first row from k on with the largest magnitude; k itself if a NaN is among them. LAPACK compares
// complex numbers by the sums of their parts' magnitudes.
Tensor PivotRow(const Tensor& k, const Tensor& column) {
  const Tensor magnitudes = IsComplex(column.type()) ? Abs(Real(column)) + Abs(Imag(column)) : Abs(column);
  const Tensor open = Where(column.Positions(kRows) < k, -1, magnitudes), rows = column.Positions(kRows);
  const Tensor candidates = Where(open < Reduce(kMaximum, open, kRows, -1), kNoRow, rows);
  return Max(Reduce(kMinimum, candidates, kRows, kNoRow), k);
}

// The state is the matrix, and a row of the pivots' row numbers.
Tensors GetrfStep(const Tensor& k, const Tensors& state) {
  const Tensor &matrix = state[0], &pivots = state[1], chosen = PivotRow(k, matrix.At(kColumns, k));
  const Tensor is_chosen = Equal(matrix.Positions(kRows), chosen);
  const Tensor top =
      Reduce(kAdd, Where(is_chosen, matrix, -0.0), kRows, -0.0);  // Adding -0 changes no number.
  const Tensor below = Where(is_chosen, matrix.At(kRows, k), matrix);

  const Tensor column = below.At(kColumns, k), divisor = top.At(kColumns, k);
  const Tensor scaled = Where(Equal(divisor, 0), column, column / divisor);
  const Tensor eliminated = AroundPivot(k, kColumns, below, scaled, below - scaled * top);
  return {AroundPivot(k, kRows, matrix, top, eliminated), AroundPivot(k, kColumns, pivots, chosen, pivots)};
}

}  // namespace

Values Potrf(Builder& builder, Value operand, bool lower) {
  const Tensor matrix(builder, operand), rows = matrix.Positions(kRows), columns = matrix.Positions(kColumns);
  const Tensor factor = matrix.With(builder.Infer(kCholesky, {operand}, Triangle{.lower = lower})->result());
  return {Where(lower ? rows >= columns : rows <= columns, factor, matrix).value(),
          Info(!(factor.As(ComponentType(factor.type())) > 0))};
}

Values Getrf(Builder& builder, Value operand) {
  const Tensor matrix(builder, operand);
  const int64_t count = std::min(matrix.size(kRows), matrix.size(kColumns));
  const Tensor unset = matrix.With(builder.Splat({kS32, Joined(BatchOf(matrix), {1, count})}, 0));
  const Tensors state = ForEachStep(count, /*reverse=*/false, {matrix, unset}, GetrfStep);
  return {state[0].value(), (state[1].Reshaped(Joined(BatchOf(matrix), {count})) + 1).value(),
          Info(Equal(state[0], 0))};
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
