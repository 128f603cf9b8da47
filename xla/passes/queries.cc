#include "xla/passes/queries.h"

#include "xla/hlo/pattern.h"

namespace kiln {

bool AreEqualSplats(Value a, Value b) {
  const std::optional<Literal> splat = SplatOf(a);
  return splat && splat == SplatOf(b);
}

std::optional<Opcode> BinaryOpcodeOf(const Computation& region) {
  if (region.parameters.size() != 2 || region.results.size() != 1) return std::nullopt;
  const Value root = region.results[0];
  if (root->operands != Values{region.parameters[0]->result(), region.parameters[1]->result()}) {
    return std::nullopt;
  }
  return IsElementwise(root->opcode) ? std::optional(root->opcode) : std::nullopt;
}

bool IsIdempotent(const Computation& combiner) {
  const std::optional<Opcode> opcode = BinaryOpcodeOf(combiner);
  return opcode == Opcode::kAnd || opcode == Opcode::kOr || opcode == Opcode::kMaximum ||
         opcode == Opcode::kMinimum;
}

absl::flat_hash_map<Value, int> CountUses(const Computation& computation, Opcode opcode) {
  absl::flat_hash_map<Value, int> uses;
  const auto count = [&](ValueSpan values) {
    for (Value value : values) {
      if (value->opcode == opcode) ++uses[value];
    }
  };
  for (const auto& instruction : computation.instructions) count(instruction->operands);
  count(computation.results);
  return uses;
}

bool IsPassedThrough(const Instruction& loop, int number) {
  const Computation& body = *loop.regions[1];
  return body.results[number].instruction == body.parameters[number];
}

}  // namespace kiln
