// Cholesky factors and triangular solves, in c128.
#include <cmath>
#include <complex>

#include "xla/hlo/evaluator_internal.h"

namespace kiln::evaluator {
namespace {

using Complex = std::complex<double>;

// One matrix of a batch, or its transpose.
struct Matrix {
  int64_t PositionOf(int64_t row, int64_t column) const {
    const int64_t columns = array.shape().dimensions.back(), rows = array.shape().dimensions.end()[-2];
    return number * rows * columns + (transposed ? column * columns + row : row * columns + column);
  }
  Complex Get(int64_t row, int64_t column) const { return array.GetComplex(PositionOf(row, column)); }
  void Set(int64_t row, int64_t column, Complex value) { array.SetComplex(PositionOf(row, column), value); }

  Literal array;
  int64_t number;
  bool transposed;
};

int64_t MatrixCount(const Shape& shape) {
  return shape.element_count() == 0 ? 0 : Product(DimensionSpan(shape.dimensions).first(shape.rank() - 2));
}

}  // namespace

// A = U^H U is the transpose of A^T = U^T (U^T)^H. The other triangle of the result is zero.
Literal EvaluateCholesky(const Instruction& instruction, const Literal& operand) {
  const Shape& shape = instruction.shape();
  const bool transposed = !instruction.get<Triangle>().lower;
  const Literal factors(shape.WithType(ElementType::kC128));
  for (int64_t number = 0; number < MatrixCount(shape); ++number) {
    const Matrix matrix = {operand, number, transposed};
    Matrix factor = {factors, number, transposed};
    for (int64_t row = 0; row < shape.dimensions.back(); ++row) {
      for (int64_t column = 0; column <= row; ++column) {
        Complex rest = matrix.Get(row, column);
        for (int64_t k = 0; k < column; ++k) rest -= factor.Get(row, k) * std::conj(factor.Get(column, k));
        factor.Set(row, column,
                   row == column ? std::sqrt(rest.real()) : rest / factor.Get(column, column).real());
      }
    }
  }
  return Converted(factors, shape.type);
}

// X op(A) = B is op(A)^T X^T = B^T.
Literal EvaluateTriangularSolve(const Instruction& instruction, LiteralSpan operands) {
  const Shape& shape = instruction.shape();
  const Triangle& triangle = instruction.get<Triangle>();
  const bool transposed = (triangle.transpose != Triangle::Transpose::kNone) == triangle.left_side;
  const Literal solutions(shape.WithType(ElementType::kC128));
  for (int64_t number = 0; number < MatrixCount(shape); ++number) {
    const Matrix matrix = {operands[0], number, transposed},
                 right = {operands[1], number, !triangle.left_side};
    Matrix solution = {solutions, number, !triangle.left_side};
    const auto coefficient = [&](int64_t row, int64_t column) {
      const Complex stored = matrix.Get(row, column);
      return triangle.transpose == Triangle::Transpose::kAdjoint ? std::conj(stored) : stored;
    };
    const int64_t order = matrix.array.shape().dimensions.back();
    const auto row_at = [&](int64_t step) { return triangle.lower != transposed ? step : order - 1 - step; };
    for (int64_t column = 0; column < shape.dimensions.end()[triangle.left_side ? -1 : -2]; ++column) {
      for (int64_t step = 0; step < order; ++step) {
        const int64_t row = row_at(step);
        Complex rest = right.Get(row, column);
        for (int64_t k = 0; k < step; ++k)
          rest -= coefficient(row, row_at(k)) * solution.Get(row_at(k), column);
        solution.Set(row, column, triangle.unit_diagonal ? rest : rest / coefficient(row, row));
      }
    }
  }
  return Converted(solutions, shape.type);
}

}  // namespace kiln::evaluator
