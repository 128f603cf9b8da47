#include "xla/passes/inline_calls.h"

#include <optional>

#include "xla/hlo/rewrite.h"

namespace kiln {

absl::StatusOr<bool> InlineCalls(Module& module) {
  // Callees are rewritten before their callers, so what is copied holds no calls.
  return Rewrite(module, [](Builder& builder, Instruction& instruction) -> std::optional<Values> {
    if (instruction.opcode != Opcode::kCall) return std::nullopt;
    return builder.Inline(*instruction.regions[0], instruction.operands);
  });
}

}  // namespace kiln
