#include "xla/passes/expand_complex_products.h"

#include <optional>

#include "xla/hlo/rewrite.h"

namespace kiln {
namespace {

using enum Opcode;

struct Parts {
  Value real, imaginary;  // A real operand has no imaginary part.
};

Parts PartsOf(Builder& builder, Value value, bool keep_imaginary) {
  if (!IsComplex(value.type())) return {value};
  return {builder.Unary(kReal, value), keep_imaginary ? builder.Unary(kImag, value) : Value()};
}

// Four products, not three: the shorter form cancels, and loses a small part beside a large one.
Value Expand(Builder& builder, const Instruction& instruction) {
  const bool is_complex = IsComplex(instruction.shape().type);
  const Shape shape = instruction.shape().WithType(ComponentType(instruction.shape().type));
  auto product = [&](Value lhs, Value rhs) {
    return lhs && rhs
               ? builder.Add({instruction.opcode, {shape}, {lhs, rhs}, instruction.attributes})->result()
               : Value();
  };
  const Parts lhs = PartsOf(builder, instruction.operands[0], is_complex);
  const Parts rhs = PartsOf(builder, instruction.operands[1], is_complex);

  Value real = product(lhs.real, rhs.real);
  if (!is_complex) return real;
  const Value first = product(lhs.real, rhs.imaginary), second = product(lhs.imaginary, rhs.real);
  if (!first && !second) return builder.Convert(real, instruction.shape().type);
  if (!first || !second) return builder.Binary(kComplex, real, first ? first : second);
  real = builder.Binary(kSubtract, real, product(lhs.imaginary, rhs.imaginary));
  return builder.Binary(kComplex, real, builder.Binary(kAdd, first, second));
}

}  // namespace

absl::StatusOr<bool> ExpandComplexProducts(Module& module) {
  return Rewrite(module, [](Builder& builder, Instruction& instruction) -> std::optional<Values> {
    if (instruction.opcode != kDot && instruction.opcode != kConvolution) return std::nullopt;
    if (!IsComplex(instruction.shape().type) && !IsComplex(instruction.operands[0].type()) &&
        !IsComplex(instruction.operands[1].type())) {
      return std::nullopt;
    }
    return Values{Expand(builder, instruction)};
  });
}

}  // namespace kiln
