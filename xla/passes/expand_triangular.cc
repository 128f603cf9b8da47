#include "xla/passes/expand_triangular.h"

#include <optional>

#include "xla/hlo/rewrite.h"
#include "xla/passes/tensor.h"

namespace kiln {
namespace {

using enum Opcode;

// Each step updates a whole batch of matrices under a mask, so that it is a few array operations at any size.
// What lies above the diagonal never reaches an element on or below it.
Tensors CholeskyStep(const Tensor& k, const Tensors& state) {
  const Tensor &matrix = state[0], column = matrix.At(kColumns, k);
  const Tensor root = Sqrt(column.At(kRows, k).As(ComponentType(matrix.type())));
  const Tensor scaled = AroundPivot(k, kRows, column.Like(0), root, column / root);
  return {AroundPivot(k, kColumns, matrix, scaled, matrix - scaled * Adjoint(scaled))};
}

Tensor Cholesky(const Tensor& matrix, bool lower) {
  // A = U^H U is the transpose of A^T = U^T (U^T)^H.
  if (!lower) return Cholesky(matrix.Transposed(), /*lower=*/true).Transposed();
  return ForEachStep(matrix.size(kColumns), /*reverse=*/false, {matrix}, CholeskyStep)[0];
}

Tensor Solve(Tensor matrix, Tensor right, const Triangle& triangle) {
  // X op(A) = B is op(A)^T X^T = B^T.
  const bool transpose = (triangle.transpose != Triangle::Transpose::kNone) == triangle.left_side;
  const bool lower = triangle.lower != transpose;
  if (transpose) matrix = matrix.Transposed();
  if (triangle.transpose == Triangle::Transpose::kAdjoint) matrix = Conjugate(matrix);
  if (!triangle.left_side) right = right.Transposed();

  const auto substitute = [&](const Tensor& k, const Tensors& state) -> Tensors {
    const Tensor column = state[0].At(kColumns, k), &unsolved = state[1];
    const Tensor row =
        triangle.unit_diagonal ? unsolved.At(kRows, k) : unsolved.At(kRows, k) / column.At(kRows, k);
    const Tensor reduced = unsolved - column * row;
    return {state[0], AroundPivot(k, kRows, lower ? unsolved : reduced, row, lower ? reduced : unsolved)};
  };
  const Tensor solution = ForEachStep(matrix.size(kColumns), !lower, {matrix, right}, substitute)[1];
  return triangle.left_side ? solution : solution.Transposed();
}

}  // namespace

absl::StatusOr<bool> ExpandTriangular(Module& module) {
  return Rewrite(module, [](Builder& builder, Instruction& instruction) -> std::optional<Values> {
    if (instruction.opcode != kCholesky && instruction.opcode != kTriangularSolve) return std::nullopt;
    const ElementType type = instruction.shape().type,
                      working_type = IsNarrowFloat(type) ? ElementType::kF32 : type;
    const Triangle& triangle = instruction.get<Triangle>();
    const auto operand = [&](int i) { return Tensor(builder, instruction.operands[i]).As(working_type); };
    const Tensor result = instruction.opcode == kCholesky ? Cholesky(operand(0), triangle.lower)
                                                          : Solve(operand(0), operand(1), triangle);
    return Values{result.As(type).value()};
  });
}

}  // namespace kiln
