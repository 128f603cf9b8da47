#include "xla/passes/contract_multiply_add.h"

#include <optional>

#include "xla/hlo/pattern.h"
#include "xla/hlo/rewrite.h"
#include "xla/passes/queries.h"

namespace kiln {
namespace {

Value Negated(Builder& builder, Value value) {
  if (const std::optional<Literal> splat = SplatOf(value)) {
    return builder.Splat(value.shape(), -splat->GetDouble(0));
  }
  return builder.Unary(Opcode::kNegate, value);
}

bool Contract(Computation& computation) {
  const absl::flat_hash_map<Value, int> uses = CountUses(computation, Opcode::kMultiply);
  const auto is_lone_product = [&](Value value) {
    return value->opcode == Opcode::kMultiply && uses.at(value) == 1;
  };
  bool changed = false;
  const bool replaced =
      Rewrite(computation, [&](Builder& builder, Instruction& instruction) -> std::optional<Values> {
        if (instruction.opcode == Opcode::kWhile || instruction.opcode == Opcode::kConditional) {
          for (const auto& region : instruction.regions) changed |= Contract(*region);
        }
        const bool subtracts = instruction.opcode == Opcode::kSubtract;
        if (!subtracts && instruction.opcode != Opcode::kAdd) return std::nullopt;
        const Value lhs = instruction.operands[0], rhs = instruction.operands[1];
        if (!IsFloat(lhs.type()) || IsNarrowFloat(lhs.type())) return std::nullopt;
        Values operands;
        if (is_lone_product(lhs)) {
          operands = {lhs->operands[0], lhs->operands[1], subtracts ? Negated(builder, rhs) : rhs};
        } else if (is_lone_product(rhs)) {
          operands = {rhs->operands[0], rhs->operands[1], lhs};
          Value& factor = operands[SplatOf(operands[1]) ? 1 : 0];
          if (subtracts) factor = Negated(builder, factor);
        } else {
          return std::nullopt;
        }
        return builder.Infer(Opcode::kMultiplyAdd, operands)->results();
      });
  return changed || replaced;
}

}  // namespace

absl::StatusOr<bool> ContractMultiplyAdd(Module& module) { return Contract(*module.entry); }

}  // namespace kiln
