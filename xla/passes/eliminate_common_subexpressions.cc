#include "xla/passes/eliminate_common_subexpressions.h"

#include <algorithm>
#include <optional>

#include "absl/container/flat_hash_set.h"
#include "absl/hash/hash.h"
#include "xla/hlo/equivalence.h"
#include "xla/hlo/rewrite.h"

namespace kiln {
namespace {

struct ExpressionHash {
  size_t operator()(const Instruction* instruction) const {
    const Values& operands = instruction->operands;
    const size_t of_operands = IsCommutative(instruction->opcode)
                                   ? absl::HashOf(operands[0]) + absl::HashOf(operands[1])
                                   : absl::HashOf(operands);
    return absl::HashOf(HashOperation(*instruction), of_operands);
  }
};

struct SameExpression {
  bool operator()(const Instruction* a, const Instruction* b) const {
    return (a->operands == b->operands ||
            (IsCommutative(a->opcode) && a->operands == Values(b->operands.rbegin(), b->operands.rend()))) &&
           SameOperation(*a, *b);
  }
};

// Merging two barriers would merge the recomputations that they are there to keep apart. Merging two
// all-gathers would hold a whole array between them.
bool CanMerge(const Instruction& instruction) {
  return instruction.opcode != Opcode::kParameter && instruction.opcode != Opcode::kOptimizationBarrier &&
         instruction.opcode != Opcode::kAllGather && !instruction.HasSideEffect();
}

}  // namespace

absl::StatusOr<bool> EliminateCommonSubexpressions(Module& module) {
  bool changed = false;
  ForEachComputation(*module.entry, [&](Computation& computation) {
    absl::flat_hash_set<Instruction*, ExpressionHash, SameExpression> seen;
    seen.reserve(computation.instructions.size());
    changed |= Rewrite(computation, [&](Builder&, Instruction& instruction) -> std::optional<Values> {
      if (!CanMerge(instruction)) return std::nullopt;
      const auto [first, is_new] = seen.insert(&instruction);
      return is_new ? std::nullopt : std::optional((*first)->results());
    });
  });
  return changed;
}

}  // namespace kiln
