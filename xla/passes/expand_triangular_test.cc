#include "xla/passes/expand_triangular.h"

#include <cmath>
#include <complex>

#include "gtest/gtest.h"
#include "xla/testing/expansion_testing.h"

namespace kiln {
namespace {

using enum ElementType;
using Complex = std::complex<double>;

constexpr int64_t kBatch = 2;

Complex At(const Literal& matrices, int64_t batch, int64_t row, int64_t column) {
  const Dimensions& sizes = matrices.shape().dimensions;
  return matrices.GetComplex((batch * sizes[1] + row) * sizes[2] + column);
}

// Diagonally dominant, with NaNs in the triangle that must not be read.
Literal Triangular(int64_t order, bool lower) {
  Literal matrices = SmallNumbers({kC128, {kBatch, order, order}});
  for (int64_t i = 0; i < matrices.shape().element_count(); ++i) {
    const int64_t row = i / order % order, column = i % order;
    matrices.SetComplex(i, row == column             ? 6.0 + row
                           : (row > column) == lower ? matrices.GetComplex(i) / 16.0
                                                     : NAN);
  }
  return matrices;
}

Literal Expanded(Opcode opcode, LiteralSpan operands, const Triangle& triangle) {
  Module module = ModuleOf([&](Builder& builder) {
    Values constants;
    for (const Literal& operand : operands) constants.push_back(builder.Constant(operand));
    return builder.Infer(opcode, constants, triangle)->results();
  });
  return ExpandAndEvaluate(ExpandTriangular, module)[0];
}

// Orders on both sides of the limit for unrolling.
class ExpandTriangularTest : public testing::TestWithParam<int64_t> {};
INSTANTIATE_TEST_SUITE_P(Orders, ExpandTriangularTest, testing::Values(1, 3, 10));

TEST_P(ExpandTriangularTest, CholeskyFactorMultipliesBack) {
  const int64_t n = GetParam();
  for (const bool lower : {false, true}) {
    const Literal matrix = Triangular(n, lower),
                  factor = Expanded(Opcode::kCholesky, {matrix}, {.lower = lower});
    for (int64_t position = 0; position < kBatch * n * n; ++position) {
      const int64_t b = position / (n * n), i = position / n % n, j = position % n;
      Complex product = 0;
      for (int64_t k = 0; k < n; ++k) {
        product += lower ? At(factor, b, i, k) * std::conj(At(factor, b, j, k))
                         : std::conj(At(factor, b, k, i)) * At(factor, b, k, j);
      }
      const bool stored = i == j || (i > j) == lower;
      EXPECT_LT(std::abs(stored ? product - At(matrix, b, i, j) : At(factor, b, i, j)), 1e-13) << position;
    }
  }
}

TEST_P(ExpandTriangularTest, SolutionMultipliesBack) {
  const int64_t n = GetParam();
  for (int choice = 0; choice < 24; ++choice) {
    const Triangle triangle{.lower = (choice & 1) != 0,
                            .left_side = (choice & 2) != 0,
                            .unit_diagonal = (choice & 4) != 0,
                            .transpose = static_cast<Triangle::Transpose>(choice / 8)};
    const int64_t rows = triangle.left_side ? n : 2, columns = triangle.left_side ? 2 : n;
    const Literal matrix = Triangular(n, triangle.lower),
                  right = SmallNumbers({kC128, {kBatch, rows, columns}});
    const Literal solution = Expanded(Opcode::kTriangularSolve, {matrix, right}, triangle);
    auto coefficient = [&](int64_t b, int64_t i, int64_t j) -> Complex {
      if (triangle.transpose != Triangle::Transpose::kNone) std::swap(i, j);
      if (i == j ? triangle.unit_diagonal : (i > j) != triangle.lower) return i == j;
      return triangle.transpose == Triangle::Transpose::kAdjoint ? std::conj(At(matrix, b, i, j))
                                                                 : At(matrix, b, i, j);
    };
    for (int64_t position = 0; position < kBatch * 2 * n; ++position) {
      const int64_t b = position / (2 * n), i = position / columns % rows, j = position % columns;
      Complex product = 0;
      for (int64_t k = 0; k < n; ++k) {
        product += triangle.left_side ? coefficient(b, i, k) * At(solution, b, k, j)
                                      : At(solution, b, i, k) * coefficient(b, k, j);
      }
      EXPECT_LT(std::abs(product - At(right, b, i, j)), 1e-12)
          << "choice " << choice << ", element " << position;
    }
  }
}

TEST(ExpandCholeskyTest, AnIndefiniteMatrixGetsANan) {
  const Literal factor = Expanded(Opcode::kCholesky, {ArrayOf({kBF16, {2, 2}}, {4, 6, 6, 1})}, {});
  EXPECT_EQ(factor.GetDouble(2), 3);
  EXPECT_TRUE(std::isnan(factor.GetDouble(3)));
}

}  // namespace
}  // namespace kiln
