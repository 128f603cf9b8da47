#include "xla/translate/translation.h"

#include <algorithm>
#include <optional>
#include <utility>

namespace kiln {

Values Translation::Finish(Opcode opcode, Attributes attributes) {
  draft.opcode = opcode;
  draft.attributes = std::move(attributes);
  return builder.Add(std::move(draft))->results();
}

Value Translation::Add(Opcode opcode, Shape shape, Values operands, Attributes attributes) {
  return builder.Add({opcode, {std::move(shape)}, std::move(operands), std::move(attributes)})->result();
}

Value Translation::Convert(Value operand, ElementType type) {
  return operand.type() == type ? operand : Add(Opcode::kConvert, operand.shape().WithType(type), {operand});
}

absl::Status Translation::Expect(size_t operands, size_t results) const {
  if (draft.operands.size() == operands && draft.shapes.size() == results) return absl::OkStatus();
  return InvalidArgument("it must have ", operands, " operands and ", results, " results");
}

absl::StatusOr<Dimensions> Translation::StaticIntegers(std::string_view name, size_t operand) const {
  if (operand >= source.operands.size()) return source.Integers(name);
  if (std::optional<Dimensions> integers = source.ConstantOperand(operand)) return *std::move(integers);
  return Unimplemented("its ", name, " must be constant");
}

void Translation::KeepOperands(size_t count) {
  draft.operands.resize(std::min(count, draft.operands.size()));
}

void Translation::Promote(size_t first) {
  for (size_t i = 0; i < draft.shapes.size() && first + i < draft.operands.size(); ++i) {
    draft.operands[first + i] = Convert(draft.operands[first + i], draft.shapes[i].type);
  }
}

absl::StatusOr<Values> TranslateAsIdentity(Translation& translation) { return translation.draft.operands; }

absl::StatusOr<Values> TranslateAsZeros(Translation& translation) {
  Values zeros;
  for (const Shape& shape : translation.draft.shapes) {
    if (shape.type == ElementType::kToken) return InvalidArgument("its result cannot be a token");
    zeros.push_back(translation.builder.Splat(shape, 0));
  }
  return zeros;
}

}  // namespace kiln
