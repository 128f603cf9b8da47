#include "xla/passes/merge_collective_sums.h"

#include <optional>

#include "absl/container/flat_hash_map.h"
#include "xla/hlo/equivalence.h"
#include "xla/hlo/rewrite.h"
#include "xla/passes/queries.h"

namespace kiln {
namespace {

using enum Opcode;

bool IsCollectiveSum(Value value) {
  return (value->opcode == kAllReduce || value->opcode == kReduceScatter) && value->operands.size() == 1 &&
         BinaryOpcodeOf(*value->regions[0]) == kAdd;
}

bool MergeIn(Computation& computation) {
  absl::flat_hash_map<Value, int> uses = CountUses(computation, kAllReduce);
  uses.merge(CountUses(computation, kReduceScatter));
  if (uses.size() < 2) return false;
  uses.merge(CountUses(computation, kAdd));
  return Rewrite(computation, [&](Builder& builder, Instruction& sum) -> std::optional<Values> {
    if (sum.opcode != kAdd) return std::nullopt;
    const Value a = sum.operands[0], b = sum.operands[1];
    if (!IsCollectiveSum(a) || !SameOperation(*a.instruction, *b.instruction) || uses[a] != 1 ||
        uses[b] != 1) {
      return std::nullopt;
    }
    const Value merged = builder.Communicate(a->opcode, builder.Binary(kAdd, a->operands[0], b->operands[0]),
                                             a->get<Collective>(), BinaryRegion(kAdd, a.type()));
    const int count = uses[sum.result()];
    uses[merged] = count;
    return Values{merged};
  });
}

}  // namespace

absl::StatusOr<bool> MergeCollectiveSums(Module& module) {
  if (module.device_count() == 1) return false;
  bool changed = false;
  ForEachComputation(*module.entry, [&](Computation& computation) { changed |= MergeIn(computation); });
  return changed;
}

}  // namespace kiln
