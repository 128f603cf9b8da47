#include "xla/hlo/ir.h"

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "xla/hlo/builder.h"

namespace kiln {
namespace {

bool HoldsSideEffect(const Instruction& instruction, absl::flat_hash_set<const Computation*>& seen_callees) {
  if (instruction.opcode == Opcode::kCustomCall) return instruction.get<CustomCall>().has_side_effect;
  for (const std::shared_ptr<Computation>& region : instruction.regions) {
    if (instruction.opcode == Opcode::kCall && !seen_callees.insert(region.get()).second) continue;
    for (const std::unique_ptr<Instruction>& inner : region->instructions) {
      if (HoldsSideEffect(*inner, seen_callees)) return true;
    }
  }
  return false;
}

}  // namespace

Shapes ShapesOf(ValueSpan values) {
  Shapes shapes;
  shapes.reserve(values.size());
  for (Value value : values) shapes.push_back(value.shape());
  return shapes;
}

Values Instruction::results() {
  Values values;
  values.reserve(shapes.size());
  for (int index = 0; index < std::ssize(shapes); ++index) values.push_back(result(index));
  return values;
}

bool Instruction::HasSideEffect() const {
  absl::flat_hash_set<const Computation*> seen_callees;
  return HoldsSideEffect(*this, seen_callees);
}

Shapes Computation::ParameterShapes() const {
  Shapes shapes;
  shapes.reserve(parameters.size());
  for (const Instruction* parameter : parameters) shapes.push_back(parameter->shape());
  return shapes;
}

std::shared_ptr<Computation> Computation::Clone() const {
  auto clone = std::make_shared<Computation>();
  clone->name = name;
  clone->instructions.reserve(instructions.size());
  Builder builder(clone.get());
  Values arguments;
  for (const Instruction* parameter : parameters) {
    arguments.push_back(builder.Parameter(parameter->shape()));
    arguments.back()->location = parameter->location;
  }
  clone->results = builder.Inline(*this, arguments);
  return clone;
}

std::string Describe(const Instruction& instruction) {
  std::string text(Name(instruction.opcode));
  if (const auto* call = std::get_if<CustomCall>(&instruction.attributes)) {
    absl::StrAppend(&text, " ", call->target);
  }
  if (const Location& location = instruction.location) {
    if (!location->operation.empty()) absl::StrAppend(&text, " (", location->operation, ")");
    if (!location->file.empty()) absl::StrAppend(&text, " at ", location->file, ":", location->line);
  }
  return text;
}

}  // namespace kiln
