#include "xla/hlo/rewrite.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/log/check.h"

namespace kiln {
namespace {

// The set owns its callees, so that a visit cannot free one and hand its address to another.
void VisitBottomUp(Computation& computation, absl::FunctionRef<void(Computation&)> visit,
                   absl::flat_hash_set<std::shared_ptr<Computation>>& seen_callees) {
  for (const std::unique_ptr<Instruction>& instruction : computation.instructions) {
    for (const std::shared_ptr<Computation>& region : instruction->regions) {
      if (instruction->opcode != Opcode::kCall || seen_callees.insert(region).second) {
        VisitBottomUp(*region, visit, seen_callees);
      }
    }
  }
  visit(computation);
}

}  // namespace

bool Rewrite(Computation& computation, RewriteRule rule) {
  // Replaced instructions stay in this list until the end, so their addresses remain unique.
  std::vector<std::unique_ptr<Instruction>> originals = std::exchange(computation.instructions, {});
  computation.instructions.reserve(originals.size());
  absl::flat_hash_map<const Instruction*, Values> replacements;
  const auto redirect = [&](Values& values) {
    if (replacements.empty()) return;
    for (Value& value : values) {
      const auto found = replacements.find(value.instruction);
      if (found != replacements.end()) value = found->second[value.index];
    }
  };

  Builder builder(&computation);
  for (std::unique_ptr<Instruction>& instruction : originals) {
    redirect(instruction->operands);
    builder.set_location(instruction->location);
    const size_t result_count = instruction->shapes.size();
    bool keep = true;
    if (std::optional<Values> replacement = rule(builder, *instruction)) {
      CHECK_EQ(replacement->size(), result_count) << Describe(*instruction);
      keep = instruction->opcode == Opcode::kParameter ||
             std::ranges::count(*replacement, instruction.get(), &Value::instruction) > 0;
      replacements.emplace(instruction.get(), *std::move(replacement));
    }
    if (keep) computation.instructions.push_back(std::move(instruction));
  }
  redirect(computation.results);
  return !replacements.empty();
}

void ForEachComputation(Computation& root, absl::FunctionRef<void(Computation&)> visit) {
  absl::flat_hash_set<std::shared_ptr<Computation>> seen_callees;
  VisitBottomUp(root, visit, seen_callees);
}

bool Rewrite(Module& module, RewriteRule rule) {
  bool changed = false;
  ForEachComputation(*module.entry, [&](Computation& computation) { changed |= Rewrite(computation, rule); });
  return changed;
}

}  // namespace kiln
