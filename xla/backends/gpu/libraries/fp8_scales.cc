#include <optional>
#include <ranges>
#include <utility>
#include <vector>

#include "xla/backends/gpu/libraries/dot_operands.h"
#include "xla/backends/gpu/libraries/epilogue.h"
#include "xla/backends/gpu/libraries/products.h"
#include "xla/hlo/pattern.h"
#include "xla/hlo/rewrite.h"

namespace kiln::gpu {
namespace {

using enum Opcode;
using enum ElementType;

constexpr int kMostSteps = 16;

// An operand as an fp8 array that is rearranged, widened and scaled, in any order.
struct Dequantization {
  Value stored;
  std::vector<Scale> scales;
  std::vector<std::pair<const Instruction*, size_t>>
      moves;  // Last first, each with the operand that it moves.
};

bool IsDequantizedType(ElementType type) { return type == kF16 || type == kBF16 || type == kF32; }

// The operand whose elements are those of `value`, apart from zeros.
std::optional<size_t> MovedOperand(Value value) {
  switch (value->opcode) {
    case kBroadcast:
    case kReshape:
    case kTranspose:
    case kReverse:
    case kSlice:
    case kDynamicSlice: return 0;
    case kPad: return IsSplatOf(value->operands[1], 0) ? std::optional(0) : std::nullopt;
    case kSelect:
      if (IsSplatOf(value->operands[2], 0)) return 1;
      return IsSplatOf(value->operands[1], 0) ? std::optional(2) : std::nullopt;
    default: return std::nullopt;
  }
}

std::optional<Dequantization> MatchDequantization(Value value) {
  Dequantization found;
  for (int step = 0; step < kMostSteps && IsDequantizedType(value.type()); ++step) {
    if (value->opcode == kConvert) {
      value = value->operands[0];
    } else if (const auto scaling = MatchScaling(value)) {
      value = scaling->first;
      found.scales.push_back(scaling->second);
    } else if (const std::optional<size_t> moved = MovedOperand(value)) {
      found.moves.emplace_back(value.instruction, *moved);
      value = value->operands[*moved];
    } else {
      break;
    }
  }
  found.stored = value;
  return libraries::IsFp8(value.type()) ? std::optional(found) : std::nullopt;
}

Value Rearrange(Builder& builder, const Dequantization& operand) {
  Value value = operand.stored;
  for (const auto& [original, moved] : std::views::reverse(operand.moves)) {
    Instruction move = *original;
    move.shapes[0].type = value.type();
    if (move.opcode == kPad || move.opcode == kSelect) {
      Value& zero = move.operands[move.opcode == kPad ? 1 : 3 - moved];
      zero = builder.Splat(zero.shape().WithType(value.type()), 0);
    }
    move.operands[moved] = value;
    value = builder.Add(std::move(move))->result();
  }
  return value;
}

// Each scale serves a run of elements along the last dimension. Null if the shapes do not fit.
Value DequantizeBlocks(Builder& builder, Value blocks, Value scales) {
  const Dimensions &sizes = blocks.dimensions(), &counts = scales.dimensions();
  if (!IsFloat(blocks.type()) || !IsFloat(scales.type()) || sizes.size() != 3 || counts.size() != 3 ||
      counts[0] != sizes[0] || counts[1] != sizes[1] || counts[2] == 0 || sizes[2] % counts[2] != 0) {
    return {};
  }
  const Value repeated =
      builder.Broadcast(builder.Convert(scales, kF32), Joined(counts, {sizes[2] / counts[2]}), {0, 1, 2});
  return builder.Binary(kMultiply, builder.Convert(blocks, kF32), builder.Reshape(repeated, sizes));
}

}  // namespace

bool ExpandBlockScaledDots(Module& module, Catalog&) {
  return Rewrite(module, [](Builder& builder, Instruction& call) -> std::optional<Values> {
    if (call.opcode != kCustomCall || call.get<CustomCall>().target != "__op$block_scaled_dot" ||
        call.operands.size() != 4 || call.shapes.size() != 1 || !IsFloat(call.shape().type)) {
      return std::nullopt;
    }
    const Value lhs = DequantizeBlocks(builder, call.operands[0], call.operands[2]);
    const Value rhs = DequantizeBlocks(builder, call.operands[1], call.operands[3]);
    if (!lhs || !rhs || Pick(lhs.dimensions(), {0, 2}) != Pick(rhs.dimensions(), {0, 2}) ||
        call.shape().dimensions != Joined(Pick(lhs.dimensions(), {0, 1}), {rhs.dimensions()[1]})) {
      return std::nullopt;
    }
    return Values{builder.Dot(lhs, rhs, {{0}, {0}, {2}, {2}}, call.shape().type)};
  });
}

bool MoveFp8ScalesAfterDots(Module& module, Catalog& catalog) {
  if (!catalog.options().allow_excess_precision || !catalog.options().gpu_use_libraries) return false;
  return Rewrite(module, [&](Builder& builder, Instruction& dot) -> std::optional<Values> {
    if (dot.opcode != kDot || !IsDequantizedType(dot.shape().type)) return std::nullopt;
    const std::optional<Dequantization> lhs = MatchDequantization(dot.operands[0]),
                                        rhs = MatchDequantization(dot.operands[1]);
    if (!lhs || !rhs || !catalog.MultipliesFp8(lhs->stored.type(), rhs->stored.type()) ||
        !IsWorthALibrary(dot, lhs->stored.type()) || dot.operands == Values{lhs->stored, rhs->stored}) {
      return std::nullopt;
    }
    // Until it is scaled, the product may be beyond the range of f16.
    Value product =
        builder.Dot(Rearrange(builder, *lhs), Rearrange(builder, *rhs), dot.get<DotDimensions>(), kF32);
    for (const std::vector<Scale>* scales : {&lhs->scales, &rhs->scales}) {
      for (const Scale& scale : *scales) {
        const std::optional<Literal> constant = SplatOf(scale.scalar);
        const Value scalar = constant ? builder.Splat({kF32}, constant->GetDouble(0))
                                      : builder.Convert(builder.Reshape(scale.scalar, {}), kF32);
        product = builder.Binary(scale.divides ? kDivide : kMultiply, product,
                                 builder.Broadcast(scalar, product.dimensions()));
      }
    }
    return Values{builder.Convert(product, dot.shape().type)};
  });
}

}  // namespace kiln::gpu
