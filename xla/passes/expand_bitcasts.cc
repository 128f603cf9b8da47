#include "xla/passes/expand_bitcasts.h"

#include <optional>

#include "xla/base/status.h"
#include "xla/hlo/rewrite.h"

namespace kiln {
namespace {

using enum Opcode;

// From this size on, a backend copies the bytes, which beats fusing the shuffles.
constexpr int64_t kLeastCopiedBytes = 4096;

ElementType BitsOf(ElementType type) { return IntegerType(BitWidth(type), /*is_signed=*/false); }

Value Split(Builder& builder, Value operand, const Shape& result) {
  const int64_t rank = operand.shape().rank();
  const Shape wide = result.WithType(operand.type());
  const Value shifts =
      builder.Binary(kMultiply, builder.Iota(wide, rank), builder.Splat(wide, BitWidth(result.type)));
  const Value repeated = builder.Broadcast(operand, result.dimensions, Sequence(rank));
  return builder.Convert(builder.Binary(kShiftRightLogical, repeated, shifts), result.type);
}

// Slices fuse with their neighbours, where a reduction would not.
Value Merge(Builder& builder, Value operand, const Shape& result) {
  Value merged;
  for (int64_t i = 0; i < operand.dimensions().back(); ++i) {
    const Value part =
        builder.Reshape(builder.SliceAlong(operand, result.rank(), i, i + 1), result.dimensions);
    const Value wide = builder.Convert(part, result.type);
    const Value shift = builder.Splat(result, i * BitWidth(operand.type()));
    merged = i == 0 ? wide : builder.Binary(kOr, merged, builder.Binary(kShiftLeft, wide, shift));
  }
  return merged;
}

Value Bitcast(Builder& builder, Value operand, const Shape& result) {
  const Value bits = builder.BitcastConvert(operand, BitsOf(operand.type()));
  const auto resize = BitWidth(operand.type()) > BitWidth(result.type) ? Split : Merge;
  return builder.BitcastConvert(resize(builder, bits, result.WithType(BitsOf(result.type))), result.type);
}

}  // namespace

absl::StatusOr<bool> ExpandBitcasts(Module& module) {
  absl::Status status;
  const bool changed =
      Rewrite(module, [&](Builder& builder, Instruction& instruction) -> std::optional<Values> {
        if (instruction.opcode != kBitcastConvert) return std::nullopt;
        const ElementType from = instruction.operands[0].type(), to = instruction.shape().type;
        if (BitWidth(from) == BitWidth(to)) return std::nullopt;
        if (from == ElementType::kPred || to == ElementType::kPred || IsComplex(from)) {
          status = Unimplemented(Describe(instruction), ": cannot bitcast ", from, " to ", to);
          return std::nullopt;
        }
        const bool whole_bytes = BitWidth(from) >= 8 && BitWidth(to) >= 8;
        if (whole_bytes && instruction.shape().byte_size() >= kLeastCopiedBytes) return std::nullopt;
        return Values{Bitcast(builder, instruction.operands[0], instruction.shape())};
      });
  KILN_RETURN_IF_ERROR(status);
  return changed;
}

}  // namespace kiln
