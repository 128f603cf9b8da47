#include "xla/passes/eliminate_common_subexpressions.h"

#include <optional>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/hash/hash.h"
#include "xla/hlo/equivalence.h"
#include "xla/hlo/rewrite.h"

namespace kiln {
namespace {

// Hashes leave things out, such as most of a large constant. This keeps the search among equal ones short.
constexpr size_t kMostAlike = 16;

size_t HashExpression(const Instruction& instruction) {
  const Values& operands = instruction.operands;
  const size_t of_operands = IsCommutative(instruction.opcode)
                                 ? absl::HashOf(operands[0]) + absl::HashOf(operands[1])
                                 : absl::HashOf(operands);
  return absl::HashOf(HashOperation(instruction), of_operands);
}

bool SameExpression(const Instruction& a, const Instruction& b) {
  return (a.operands == b.operands ||
          (IsCommutative(a.opcode) && a.operands == Values(b.operands.rbegin(), b.operands.rend()))) &&
         SameOperation(a, b);
}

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
    absl::flat_hash_map<size_t, absl::InlinedVector<Instruction*, 1>> seen;
    seen.reserve(computation.instructions.size());
    changed |= Rewrite(computation, [&](Builder&, Instruction& instruction) -> std::optional<Values> {
      if (!CanMerge(instruction)) return std::nullopt;
      auto& alike = seen[HashExpression(instruction)];
      for (Instruction* earlier : alike) {
        if (SameExpression(*earlier, instruction)) return earlier->results();
      }
      if (alike.size() < kMostAlike) alike.push_back(&instruction);
      return std::nullopt;
    });
  });
  return changed;
}

}  // namespace kiln
