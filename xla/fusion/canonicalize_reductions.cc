#include "xla/fusion/canonicalize_reductions.h"

#include <optional>

#include "xla/fusion/reductions.h"
#include "xla/hlo/builder.h"
#include "xla/hlo/rewrite.h"

namespace kiln {
namespace {

// The operation of a region that merely adds, multiplies or xors its two parameters.
std::optional<Opcode> Accumulation(const Computation& region) {
  if (region.parameters.size() != 2) return std::nullopt;
  const Instruction& root = *region.results[0].instruction;
  if (root.opcode != Opcode::kAdd && root.opcode != Opcode::kMultiply && root.opcode != Opcode::kXor) {
    return std::nullopt;
  }
  const Value a = root.operands[0], b = root.operands[1];
  const bool plain = a != b && a->opcode == Opcode::kParameter && b->opcode == Opcode::kParameter;
  return plain ? std::optional(root.opcode) : std::nullopt;
}

bool IsConstant(Value value, double expected) {
  if (value->opcode != Opcode::kConstant) return false;
  const auto& literal = value->get<Literal>();
  return IsComplex(value.type()) ? literal.GetComplex(0) == expected : literal.GetDouble(0) == expected;
}

std::optional<Values> CanonicalizeAccumulation(Builder& builder, Instruction& reduction) {
  const std::optional<Opcode> opcode = Accumulation(*reduction.regions[0]);
  if (!opcode) return std::nullopt;
  const ElementType type = reduction.shape().type, wide = IsNarrowFloat(type) ? ElementType::kF32 : type;
  const double identity = *opcode == Opcode::kMultiply ? 1 : 0;
  const Value initial = reduction.operands[1];
  if (wide == type && IsConstant(initial, identity)) return std::nullopt;

  const Values operands = {builder.Convert(reduction.operands[0], wide),
                           builder.Constant(Literal::Scalar(wide, identity))};
  Value result =
      builder.Infer(reduction.opcode, operands, reduction.attributes, {BinaryRegion(*opcode, wide)})
          ->result();
  if (!IsConstant(initial, identity)) {
    result = builder.Binary(*opcode, builder.Broadcast(builder.Convert(initial, wide), result.dimensions()),
                            result);
  }
  return Values{builder.Convert(result, type)};
}

bool PadInput(Builder& builder, Instruction& instruction) {
  auto& convolution = std::get<Convolution>(instruction.attributes);
  Value& input = instruction.operands[0];
  const Dimensions zeros(input.shape().rank(), 0);
  Padding padding{zeros, zeros, zeros};
  for (size_t i = 0; i < convolution.window.dimensions.size(); ++i) {
    WindowDimension& window = convolution.window.dimensions[i];
    const int64_t dimension = convolution.input_layout[i + 2];
    padding.low[dimension] = std::exchange(window.padding_low, 0);
    padding.high[dimension] = std::exchange(window.padding_high, 0);
    padding.interior[dimension] = std::exchange(window.base_dilation, 1) - 1;
  }
  if (padding == Padding{zeros, zeros, zeros}) return false;
  input = builder.Pad(input, builder.Constant(Literal::Scalar(input.type(), 0)), padding);
  return true;
}

std::optional<Values> CanonicalizeProduct(Builder& builder, Instruction& product) {
  const ElementType type = product.shape().type;
  ElementType wide = type;
  if (BitWidth(type) < 32) wide = IsFloat(type) ? ElementType::kF32 : ElementType::kS32;

  Instruction canonical = product;
  canonical.shapes[0].type = wide;
  const bool padded =
      product.opcode == Opcode::kConvolution && IsTiledProduct(product) && PadInput(builder, canonical);
  if (!padded && wide == type) return std::nullopt;
  return Values{builder.Convert(builder.Add(std::move(canonical))->result(), type)};
}

}  // namespace

absl::StatusOr<bool> CanonicalizeReductions(Module& module) {
  return Rewrite(module, [](Builder& builder, Instruction& instruction) -> std::optional<Values> {
    switch (instruction.opcode) {
      case Opcode::kReduce:
      case Opcode::kReduceWindow:
      case Opcode::kScan: return CanonicalizeAccumulation(builder, instruction);
      case Opcode::kDot:
      case Opcode::kConvolution: return CanonicalizeProduct(builder, instruction);
      default: return std::nullopt;
    }
  });
}

}  // namespace kiln
