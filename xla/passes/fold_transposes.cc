#include "xla/passes/fold_transposes.h"

#include <algorithm>
#include <optional>

#include "xla/hlo/rewrite.h"
#include "xla/passes/queries.h"

namespace kiln {
namespace {

// Reads through a transpose that leaves the operand's free dimensions in order, since the result has them so.
bool FoldOperand(Value& operand, Dimensions& batch, Dimensions& contracting) {
  if (operand->opcode != Opcode::kTranspose) return false;
  const Dimensions& permutation = operand->get<Axes>().values;
  const Dimensions free = Complement(permutation.size(), Joined(batch, contracting));
  if (!std::ranges::is_sorted(Pick(permutation, free))) return false;
  batch = Pick(permutation, batch);
  contracting = Pick(permutation, contracting);
  operand = operand->operands[0];
  return true;
}

bool FoldOperands(Instruction& instruction) {
  auto& dot = std::get<DotDimensions>(instruction.attributes);
  const bool folded_lhs = FoldOperand(instruction.operands[0], dot.lhs_batch, dot.lhs_contracting);
  return FoldOperand(instruction.operands[1], dot.rhs_batch, dot.rhs_contracting) || folded_lhs;
}

// (a b)^T = b^T a^T, which is how JAX writes the gradient of a weight.
std::optional<Values> FoldResult(Builder& builder, const Instruction& transpose) {
  const Value product = transpose.operands[0];
  DotDimensions dot = product->get<DotDimensions>();
  const int64_t batch = dot.lhs_batch.size();
  const int64_t rows = product->operands[0].shape().rank() - batch - dot.lhs_contracting.size();
  const int64_t columns = product.shape().rank() - batch - rows;
  const Dimensions swapped =
      Joined(Joined(Sequence(batch), Sequence(columns, batch + rows)), Sequence(rows, batch));
  if (transpose.get<Axes>().values != swapped) return std::nullopt;
  std::swap(dot.lhs_batch, dot.rhs_batch);
  std::swap(dot.lhs_contracting, dot.rhs_contracting);
  builder.set_location(product->location);
  return Values{builder.Dot(product->operands[1], product->operands[0], dot, product.type())};
}

}  // namespace

absl::StatusOr<bool> FoldTransposes(Module& module) {
  bool changed = false;
  ForEachComputation(*module.entry, [&](Computation& computation) {
    const absl::flat_hash_map<Value, int> uses = CountUses(computation, Opcode::kDot);
    if (uses.empty()) return;
    const bool replaced =
        Rewrite(computation, [&](Builder& builder, Instruction& instruction) -> std::optional<Values> {
          if (instruction.opcode == Opcode::kDot) changed |= FoldOperands(instruction);
          if (instruction.opcode != Opcode::kTranspose) return std::nullopt;
          const auto found = uses.find(instruction.operands[0]);
          return found != uses.end() && found->second == 1 ? FoldResult(builder, instruction) : std::nullopt;
        });
    changed |= replaced;
  });
  return changed;
}

}  // namespace kiln
