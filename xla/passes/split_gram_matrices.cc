#include "xla/passes/split_gram_matrices.h"

#include <optional>
#include <utility>

#include "xla/base/arithmetic.h"
#include "xla/hlo/rewrite.h"

namespace kiln {
namespace {

// Smaller blocks make poor products, and a shallow product is no dearer than assembling its blocks.
constexpr int64_t kLeastSide = 256, kLeastDepth = 512;
constexpr int kMostHalvings = 2;  // A third would save a tenth more, for twice the kernels.

Value Gram(Builder& builder, const Instruction& dot, Value operand, int64_t free, int halvings) {
  const auto multiply = [&](Value lhs, Value rhs) {
    return builder.Dot(lhs, rhs, dot.get<DotDimensions>(), dot.shape().type);
  };
  const int64_t side = operand.dimensions()[free], half = RoundUp(side / 2, 64);
  if (side < kLeastSide || halvings == 0) return multiply(operand, operand);
  const Value first = builder.SliceAlong(operand, free, 0, half),
              second = builder.SliceAlong(operand, free, half, side);
  const int64_t column = dot.shape().rank() - 1, row = column - 1;
  Dimensions mirror = Sequence(column + 1);
  std::swap(mirror[row], mirror[column]);
  const Value corner = multiply(first, second);
  const Value top = builder.Concatenate({Gram(builder, dot, first, free, halvings - 1), corner}, column);
  const Value bottom = builder.Concatenate(
      {builder.Transpose(corner, mirror), Gram(builder, dot, second, free, halvings - 1)}, column);
  return builder.Concatenate({top, bottom}, row);
}

std::optional<Values> Split(Builder& builder, Instruction& dot) {
  if (dot.opcode != Opcode::kDot || dot.operands[0] != dot.operands[1]) return std::nullopt;
  const auto& dimensions = dot.get<DotDimensions>();
  if (dimensions.lhs_batch != dimensions.rhs_batch ||
      dimensions.lhs_contracting != dimensions.rhs_contracting)
    return std::nullopt;
  const Value operand = dot.operands[0];
  const Dimensions free =
      Complement(operand.shape().rank(), Joined(dimensions.lhs_batch, dimensions.lhs_contracting));
  if (free.size() != 1 || operand.dimensions()[free[0]] < kLeastSide) return std::nullopt;
  if (Product(Pick(operand.dimensions(), dimensions.lhs_contracting)) < kLeastDepth) return std::nullopt;
  return Values{Gram(builder, dot, operand, free[0], kMostHalvings)};
}

}  // namespace

absl::StatusOr<bool> SplitGramMatrices(Module& module) { return Rewrite(module, Split); }

}  // namespace kiln
