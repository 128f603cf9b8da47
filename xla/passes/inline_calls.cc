// Works from the callers down, so that an instruction is copied once however deep the calls above it nest.
#include "xla/passes/inline_calls.h"

#include <memory>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "xla/hlo/rewrite.h"

namespace kiln {
namespace {

bool InlineIn(Computation& computation);

// Callees are shared, so they stay as they are.
Values CopyCallee(Builder builder, const Instruction& call, ValueSpan arguments) {
  if (call.location != nullptr) builder.set_location(call.location);
  const Computation& callee = *call.regions[0];
  absl::flat_hash_map<Value, Value> copies(callee.instructions.size());
  const auto redirected = [&](Values values) {
    for (Value& value : values) value = copies.at(value);
    return values;
  };
  for (const std::unique_ptr<Instruction>& original : callee.instructions) {
    Values results;
    if (original->opcode == Opcode::kParameter) {
      results = {arguments[original->get<Axis>().value]};
    } else if (original->opcode == Opcode::kCall) {
      results = CopyCallee(builder, *original, redirected(original->operands));
    } else {
      Instruction* copy = builder.Add(*original);
      copy->operands = redirected(std::move(copy->operands));
      for (std::shared_ptr<Computation>& region : copy->regions) InlineIn(*(region = region->Clone()));
      results = copy->results();
    }
    for (int index = 0; const Value result : results) copies[original->result(index++)] = result;
  }
  return redirected(callee.results);
}

bool InlineIn(Computation& computation) {
  bool changed = false;
  const bool replaced =
      Rewrite(computation, [&](Builder& builder, Instruction& instruction) -> std::optional<Values> {
        if (instruction.opcode == Opcode::kCall)
          return CopyCallee(builder, instruction, instruction.operands);
        for (const std::shared_ptr<Computation>& region : instruction.regions) changed |= InlineIn(*region);
        return std::nullopt;
      });
  return changed || replaced;
}

}  // namespace

absl::StatusOr<bool> InlineCalls(Module& module) { return InlineIn(*module.entry); }

}  // namespace kiln
