#include "xla/fusion/canonicalize_reductions.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "xla/fusion/initial_values.h"
#include "xla/fusion/reductions.h"
#include "xla/hlo/builder.h"
#include "xla/hlo/rewrite.h"
#include "xla/passes/queries.h"

namespace kiln {
namespace {

// The operation of a region that merely adds, multiplies or xors its two parameters.
std::optional<Opcode> Accumulation(const Computation& region) {
  const std::optional<Opcode> opcode = BinaryOpcodeOf(region);
  return opcode == Opcode::kAdd || opcode == Opcode::kMultiply || opcode == Opcode::kXor ? opcode
                                                                                         : std::nullopt;
}

bool IsConstant(Value value, double expected) {
  if (value->opcode != Opcode::kConstant) return false;
  const auto& literal = value->get<Literal>();
  return IsComplex(value.type()) ? literal.GetComplex(0) == expected : literal.GetDouble(0) == expected;
}

// A sum that starts from +0 cannot give -0.
bool MayBeNegativeZero(Value value) {
  if (!IsFloat(value.type())) return false;
  return value->opcode != Opcode::kConstant ||
         (IsConstant(value, 0) && std::signbit(value->get<Literal>().GetDouble(0)));
}

std::optional<Values> CanonicalizeAccumulation(Builder& builder, Instruction& reduction) {
  const std::optional<Opcode> opcode = Accumulation(*reduction.regions[0]);
  if (!opcode) return CombineInitialValuesOnce(builder, reduction);
  const ElementType type = reduction.shape().type, wide = IsNarrowFloat(type) ? ElementType::kF32 : type;
  const Value initial = reduction.operands[1];
  const double identity = *opcode == Opcode::kMultiply ? 1 : MayBeNegativeZero(initial) ? -0.0 : 0.0;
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

void PadInput(Builder& builder, Instruction& instruction) {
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
  if (padding == Padding{zeros, zeros, zeros}) return;
  input = builder.Pad(input, builder.Constant(Literal::Scalar(input.type(), 0)), padding);
}

// Moves the dimensions of an array into `order`, given as positions in its layout, and updates the layout.
Dimensions Rearrange(Dimensions& layout, DimensionSpan order) {
  const Dimensions permutation = Pick(layout, order);
  layout = InversePermutation(order);
  return permutation;
}

// Vectors run along the output features, unless those are few and the rows of pixels are long. Returns the
// permutation that restores the result.
Dimensions PutFeaturesLast(Builder& builder, Instruction& instruction) {
  auto& convolution = std::get<Convolution>(instruction.attributes);
  Dimensions& sizes = instruction.shapes[0].dimensions;
  const int64_t rank = std::ssize(sizes), minor = rank - 1;
  const bool has_long_rows = rank > 2 && convolution.output_layout.back() == minor &&
                             convolution.input_layout.back() == minor && sizes.back() >= 32 &&
                             convolution.window.dimensions.back().stride == 1;
  if (has_long_rows && SizesOf(instruction).columns < 16) return Sequence(rank);

  const Dimensions spatial = Sequence(rank - 2, 2), pixels_first = Joined(Joined({0}, spatial), {1});
  if (convolution.input_layout[0] != minor && convolution.input_layout[1] != minor) {
    instruction.operands[0] =
        builder.Transpose(instruction.operands[0], Rearrange(convolution.input_layout, pixels_first));
  }
  if (convolution.kernel_layout[0] != minor) {
    instruction.operands[1] = builder.Transpose(
        instruction.operands[1], Rearrange(convolution.kernel_layout, Joined(spatial, {1, 0})));
  }
  if (convolution.output_layout[1] == minor) return Sequence(rank);
  const Dimensions permutation = Rearrange(convolution.output_layout, pixels_first);
  sizes = Pick(sizes, permutation);
  return InversePermutation(permutation);
}

std::optional<Values> CanonicalizeProduct(Builder& builder, Instruction& product) {
  const ElementType type = product.shape().type;
  const bool is_tiled_convolution = product.opcode == Opcode::kConvolution && IsTiledProduct(product);
  if (BitWidth(type) >= 32 && !is_tiled_convolution) return std::nullopt;

  Instruction canonical = product;
  if (BitWidth(type) < 32) canonical.shapes[0].type = IsFloat(type) ? ElementType::kF32 : ElementType::kS32;
  Dimensions permutation = Sequence(product.shape().rank());
  if (is_tiled_convolution) {
    permutation = PutFeaturesLast(builder, canonical);
    PadInput(builder, canonical);
  }
  return Values{
      builder.Transpose(builder.Convert(builder.Add(std::move(canonical))->result(), type), permutation)};
}

}  // namespace

absl::StatusOr<bool> CanonicalizeReductions(Module& module) {
  return Rewrite(module, [](Builder& builder, Instruction& instruction) -> std::optional<Values> {
    switch (instruction.opcode) {
      case Opcode::kReduce: std::ranges::sort(std::get<Axes>(instruction.attributes).values); [[fallthrough]];
      case Opcode::kReduceWindow:
      case Opcode::kScan: return CanonicalizeAccumulation(builder, instruction);
      case Opcode::kDot:
      case Opcode::kConvolution: return CanonicalizeProduct(builder, instruction);
      default: return std::nullopt;
    }
  });
}

}  // namespace kiln
