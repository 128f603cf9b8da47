#include "xla/passes/inline_calls.h"

#include <optional>

#include "absl/container/flat_hash_map.h"
#include "xla/base/status.h"
#include "xla/hlo/rewrite.h"

namespace kiln {
namespace {

// Nested calls multiply, so a short program can stand for more instructions than fit in memory.
constexpr int64_t kMostInstructions = 20'000'000;

double InlinedSize(Computation& entry) {
  absl::flat_hash_map<const Computation*, double> sizes;
  ForEachComputation(entry, [&](Computation& computation) {
    double size = computation.instructions.size();
    for (const auto& instruction : computation.instructions) {
      for (const auto& region : instruction->regions) size += sizes.at(region.get());
    }
    sizes[&computation] = size;
  });
  return sizes.at(&entry);
}

}  // namespace

absl::StatusOr<bool> InlineCalls(Module& module) {
  if (const double size = InlinedSize(*module.entry); size > kMostInstructions) {
    return InvalidArgument("with its calls inlined, the program has ", size, " instructions; the limit is ",
                           kMostInstructions);
  }
  // Callees are rewritten before their callers, so what is copied holds no calls.
  return Rewrite(module, [](Builder& builder, Instruction& instruction) -> std::optional<Values> {
    if (instruction.opcode != Opcode::kCall) return std::nullopt;
    return builder.Inline(*instruction.regions[0], instruction.operands);
  });
}

}  // namespace kiln
