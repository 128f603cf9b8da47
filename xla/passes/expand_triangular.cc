#include "xla/passes/expand_triangular.h"

#include <optional>
#include <utility>

#include "xla/hlo/rewrite.h"
#include "xla/passes/elimination.h"

namespace kiln {
namespace {

using enum Opcode;

Value Transposed(Builder& builder, Value matrix) {
  Dimensions permutation = Sequence(matrix.shape().rank());
  std::swap(permutation.end()[-1], permutation.end()[-2]);
  return builder.Transpose(matrix, std::move(permutation));
}

// What lies above the diagonal never reaches an element on or below it.
Values CholeskyStep(const Pivot& pivot, const Values& state) {
  Builder& builder = pivot.builder();
  const Value matrix = state[0], column = pivot.Column(matrix), diagonal = pivot.Row(column);
  const Value real = builder.Convert(diagonal, ComponentType(matrix.type()));
  const Value root = Stretch(builder, builder.Convert(builder.Unary(kSqrt, real), matrix.type()), column);
  const Value scaled = pivot.Choose(RowNumbers(builder, column), builder.Splat(column.shape(), 0), root,
                                    builder.Binary(kDivide, column, root));
  const Value rest =
      SubtractOuterProduct(builder, matrix, scaled, Conjugate(builder, Transposed(builder, scaled)));
  return {pivot.Choose(ColumnNumbers(builder, matrix), matrix, Stretch(builder, scaled, matrix), rest)};
}

Value Cholesky(Builder& builder, Value matrix, bool lower) {
  // A = U^H U is the transpose of A^T = U^T (U^T)^H.
  if (!lower) return Transposed(builder, Cholesky(builder, Transposed(builder, matrix), /*lower=*/true));
  return ForEachPivot(builder, matrix.dimensions().back(), /*reverse=*/false, {matrix}, CholeskyStep)[0];
}

Value Solve(Builder& builder, Value matrix, Value right, const Triangle& triangle) {
  // X op(A) = B is op(A)^T X^T = B^T.
  const bool transpose = (triangle.transpose != Triangle::Transpose::kNone) == triangle.left_side;
  const bool lower = triangle.lower != transpose;
  if (transpose) matrix = Transposed(builder, matrix);
  if (triangle.transpose == Triangle::Transpose::kAdjoint) matrix = Conjugate(builder, matrix);
  if (!triangle.left_side) right = Transposed(builder, right);

  auto substitute = [&](const Pivot& pivot, const Values& state) -> Values {
    Builder& inner = pivot.builder();
    const Value column = pivot.Column(state[0]), unsolved = state[1];
    Value row = pivot.Row(unsolved);
    if (!triangle.unit_diagonal) row = inner.Binary(kDivide, row, Stretch(inner, pivot.Row(column), row));
    const Value reduced = SubtractOuterProduct(inner, unsolved, column, row);
    return {state[0], pivot.Choose(RowNumbers(inner, unsolved), lower ? unsolved : reduced,
                                   Stretch(inner, row, unsolved), lower ? reduced : unsolved)};
  };
  const Value solution =
      ForEachPivot(builder, matrix.dimensions().back(), !lower, {matrix, right}, substitute)[1];
  return triangle.left_side ? solution : Transposed(builder, solution);
}

}  // namespace

absl::StatusOr<bool> ExpandTriangular(Module& module) {
  return Rewrite(module, [](Builder& builder, Instruction& instruction) -> std::optional<Values> {
    if (instruction.opcode != kCholesky && instruction.opcode != kTriangularSolve) return std::nullopt;
    const ElementType type = instruction.shape().type,
                      working_type = IsNarrowFloat(type) ? ElementType::kF32 : type;
    const Triangle& triangle = instruction.get<Triangle>();
    const Value matrix = builder.Convert(instruction.operands[0], working_type);
    const Value result =
        instruction.opcode == kCholesky
            ? Cholesky(builder, matrix, triangle.lower)
            : Solve(builder, matrix, builder.Convert(instruction.operands[1], working_type), triangle);
    return Values{builder.Convert(result, type)};
  });
}

}  // namespace kiln
