#include "xla/passes/inline_lapack.h"

#include <algorithm>
#include <optional>
#include <string_view>
#include <variant>

#include "absl/strings/str_cat.h"
#include "xla/hlo/rewrite.h"
#include "xla/passes/elimination.h"

namespace kiln {
namespace {

using enum Opcode;
using enum Comparison::Direction;
using enum ElementType;

constexpr int64_t kMaxOrder = 8;
constexpr int64_t kMaxRightHandSides = 16;
constexpr int64_t kMinBatchOutsideLoops = 64;

DimensionSpan BatchOf(Value matrix) {
  return DimensionSpan(matrix.dimensions()).first(matrix.shape().rank() - 2);
}

// LAPACK's options are letters.
char Option(const CustomCall& call, std::string_view name) {
  const auto found = std::ranges::find(call.attributes, name, &ForeignAttribute::name);
  const Literal* letter = found == call.attributes.end() ? nullptr : std::get_if<Literal>(&found->value);
  return letter && letter->shape() == Shape{kU8} ? static_cast<char>(letter->GetBits(0)) : '\0';
}

// One more than the number of the first diagonal element that has `failed`, or zero.
Value Info(Builder& builder, Value failed) {
  const int64_t rank = failed.shape().rank();
  const Value rows = RowNumbers(builder, failed), none = builder.Splat({kS32}, kMaxOrder);
  const Value counts =
      builder.Binary(kAnd, failed, builder.Compare(kEq, rows, ColumnNumbers(builder, failed)));
  const Value candidates = builder.Select(counts, rows, builder.Broadcast(none, rows.dimensions()));
  const Value first = builder.Reduce(kMinimum, candidates, none, {rank - 2, rank - 1});
  return builder.Select(builder.Compare(kEq, first, builder.Broadcast(none, first.dimensions())),
                        builder.Splat(first.shape(), 0),
                        builder.Binary(kAdd, first, builder.Splat(first.shape(), 1)));
}

// The other triangle keeps the input.
Values Potrf(Builder& builder, Value matrix, bool lower) {
  const Value factor = builder.Infer(kCholesky, {matrix}, Triangle{.lower = lower})->result();
  const Value written =
      builder.Compare(lower ? kGe : kLe, RowNumbers(builder, matrix), ColumnNumbers(builder, matrix));
  const Value positive = builder.Compare(kGt, factor, builder.Splat(factor.shape(), 0));
  return {builder.Select(written, factor, matrix), Info(builder, builder.Unary(kNot, positive))};
}

// Reduces each column to one row.
Value ReduceRows(Builder& builder, Opcode combiner, Value matrix, double initial) {
  const int64_t rows = matrix.shape().rank() - 2;
  Dimensions sizes = matrix.dimensions();
  sizes[rows] = 1;
  return builder.Reshape(builder.Reduce(combiner, matrix, builder.Splat({matrix.type()}, initial), {rows}),
                         sizes);
}

// The first row from k on with the largest magnitude in column k; k itself if a NaN is among them.
Value PivotRow(const Pivot& pivot, Value matrix) {
  Builder& builder = pivot.builder();
  const Value magnitudes = builder.Unary(kAbs, pivot.Column(matrix)), rows = RowNumbers(builder, magnitudes);
  const Value open = pivot.Choose(rows, builder.Splat(magnitudes.shape(), -1), magnitudes, magnitudes);
  const Value largest = Stretch(builder, ReduceRows(builder, kMaximum, open, -1), open);
  const Value candidates =
      builder.Select(builder.Compare(kLt, open, largest), builder.Splat(rows.shape(), kMaxOrder), rows);
  const Value first = ReduceRows(builder, kMinimum, candidates, kMaxOrder);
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

Values Getrf(Builder& builder, Value matrix, const Shape& pivots) {
  const int64_t count = pivots.dimensions.back();
  const Value unset = builder.Splat({kS32, Joined(BatchOf(matrix), {1, count})}, 0);
  const Values state = ForEachPivot(builder, count, /*reverse=*/false, {matrix, unset}, GetrfStep);
  return {state[0],
          builder.Binary(kAdd, builder.Reshape(state[1], pivots.dimensions), builder.Splat(pivots, 1)),
          Info(builder, builder.Compare(kEq, state[0], builder.Splat(matrix.shape(), 0)))};
}

bool IsColumnMajor(const std::vector<Dimensions>& layouts, size_t position, int64_t rank) {
  Dimensions layout = {rank - 2, rank - 1};
  for (int64_t i = rank - 3; i >= 0; --i) layout.push_back(i);
  return position < layouts.size() && layouts[position] == layout;
}

// Anyone may call these targets, so a call must be just as JAX makes it. Others reach LAPACK, which checks
// them.
std::optional<Values> Inline(Builder& builder, const Instruction& instruction, int64_t min_batch) {
  const CustomCall& call = instruction.get<CustomCall>();
  const Values& operands = instruction.operands;
  if (operands.empty() || call.has_side_effect) return std::nullopt;
  const Value matrix = operands[0];
  const int64_t rank = matrix.shape().rank();
  if (rank < 2 || (matrix.type() != kF32 && matrix.type() != kF64) || matrix.shape().element_count() == 0 ||
      !IsColumnMajor(call.operand_layouts, 0, rank) || !IsColumnMajor(call.result_layouts, 0, rank)) {
    return std::nullopt;
  }
  const DimensionSpan batch = BatchOf(matrix);
  const int64_t rows = matrix.dimensions()[rank - 2], columns = matrix.dimensions()[rank - 1];
  if (std::max(rows, columns) > kMaxOrder || Product(batch) < min_batch) return std::nullopt;

  auto is = [&](std::string_view routine, size_t operand_count, const Shapes& results) {
    return call.target == absl::StrCat("lapack_", matrix.type() == kF32 ? "s" : "d", routine, "_ffi") &&
           operands.size() == operand_count && instruction.shapes == results;
  };
  const Shape info{kS32, Joined(batch, {})}, pivots{kS32, Joined(batch, {std::min(rows, columns)})};
  if (is("getrf", 1, {matrix.shape(), pivots, info})) return Getrf(builder, matrix, pivots);
  if (rows != columns) return std::nullopt;
  const bool lower = Option(call, "uplo") == 'L';
  if (!lower && Option(call, "uplo") != 'U') return std::nullopt;
  if (is("potrf", 1, {matrix.shape(), info})) return Potrf(builder, matrix, lower);

  const Value right = operands.back();
  if (!is("trsm", 2, {right.shape()}) || right.shape().rank() != rank ||
      !IsColumnMajor(call.operand_layouts, 1, rank)) {
    return std::nullopt;
  }
  const Triangle triangle{.lower = lower,
                          .left_side = Option(call, "side") == 'L',
                          .unit_diagonal = Option(call, "diag") == 'U',
                          .transpose = Option(call, "trans_x") == 'N' ? Triangle::Transpose::kNone
                                                                      : Triangle::Transpose::kTranspose};
  const int64_t free = rank - (triangle.left_side ? 1 : 2);
  Shape expected = matrix.shape();
  expected.dimensions[free] = right.dimensions()[free];
  if (right.shape() != expected || expected.dimensions[free] > kMaxRightHandSides) return std::nullopt;
  return builder.Infer(kTriangularSolve, operands, triangle)->results();
}

bool InlineIn(Computation& computation, bool in_loop) {
  bool changed = false;
  changed |= Rewrite(computation, [&](Builder& builder, Instruction& instruction) -> std::optional<Values> {
    for (const auto& region : instruction.regions) {
      changed |= InlineIn(*region, in_loop || instruction.opcode == kWhile);
    }
    if (instruction.opcode != kCustomCall) return std::nullopt;
    return Inline(builder, instruction, in_loop ? 1 : kMinBatchOutsideLoops);
  });
  return changed;
}

}  // namespace

absl::StatusOr<bool> InlineLapack(Module& module) { return InlineIn(*module.entry, /*in_loop=*/false); }

}  // namespace kiln
