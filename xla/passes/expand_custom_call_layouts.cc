#include "xla/passes/expand_custom_call_layouts.h"

#include <optional>
#include <utility>
#include <vector>

#include "xla/hlo/rewrite.h"

namespace kiln {
namespace {

Dimensions MajorToMinor(const Dimensions& layout) { return Dimensions(layout.rbegin(), layout.rend()); }

Values Expand(Builder& builder, Instruction instruction) {
  CustomCall& call = std::get<CustomCall>(instruction.attributes);
  const std::vector<Dimensions> operand_layouts = std::exchange(call.operand_layouts, {});
  const std::vector<Dimensions> result_layouts = std::exchange(call.result_layouts, {});
  for (size_t i = 0; i < operand_layouts.size(); ++i) {
    Value& operand = instruction.operands[i];
    operand =
        builder.Reshape(builder.Transpose(operand, MajorToMinor(operand_layouts[i])), operand.dimensions());
  }
  Values results = builder.Add(std::move(instruction))->results();
  for (size_t i = 0; i < result_layouts.size(); ++i) {
    const Dimensions order = MajorToMinor(result_layouts[i]);
    const Value stored = builder.Reshape(results[i], Pick(results[i].dimensions(), order));
    results[i] = builder.Transpose(stored, InversePermutation(order));
  }
  return results;
}

}  // namespace

absl::StatusOr<bool> ExpandCustomCallLayouts(Module& module) {
  return Rewrite(module, [](Builder& builder, Instruction& instruction) -> std::optional<Values> {
    if (instruction.opcode != Opcode::kCustomCall) return std::nullopt;
    const CustomCall& call = instruction.get<CustomCall>();
    if (call.operand_layouts.empty() && call.result_layouts.empty()) return std::nullopt;
    return Expand(builder, instruction);
  });
}

}  // namespace kiln
