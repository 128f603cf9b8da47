#include "xla/passes/queries.h"

#include "xla/hlo/pattern.h"

namespace kiln {

bool AreEqualSplats(Value a, Value b) {
  const std::optional<Literal> splat = SplatOf(a);
  return splat && splat == SplatOf(b);
}

bool IsIdempotent(const Computation& combiner) {
  const std::optional<Opcode> opcode = BinaryOpcodeOf(combiner);
  return opcode == Opcode::kAnd || opcode == Opcode::kOr || opcode == Opcode::kMaximum ||
         opcode == Opcode::kMinimum;
}

absl::flat_hash_map<Value, int> CountUses(const Computation& computation, std::optional<Opcode> opcode) {
  absl::flat_hash_map<Value, int> uses;
  const auto count = [&](ValueSpan values) {
    for (Value value : values) {
      if (!opcode || value->opcode == opcode) ++uses[value];
    }
  };
  for (const auto& instruction : computation.instructions) count(instruction->operands);
  count(computation.results);
  return uses;
}

Dimensions ScatterWindowOf(const Instruction& scatter) {
  const auto& indexing = scatter.get<Indexing>();
  Dimensions extents(scatter.shape().rank(), 1);
  const Dimensions spanned = Complement(
      scatter.shape().rank(), Joined(indexing.collapsed_dimensions, indexing.operand_batch_dimensions));
  for (size_t i = 0; i < spanned.size(); ++i) {
    extents[spanned[i]] = scatter.operands.back().dimensions()[indexing.window_dimensions[i]];
  }
  return extents;
}

bool IsPassedThrough(const Instruction& loop, int number) {
  const Computation& body = *loop.regions[1];
  return body.results[number].instruction == body.parameters[number];
}

}  // namespace kiln
