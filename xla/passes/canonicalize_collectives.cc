#include "xla/passes/canonicalize_collectives.h"

#include <algorithm>
#include <optional>

#include "xla/base/status.h"
#include "xla/hlo/combiners.h"
#include "xla/hlo/rewrite.h"
#include "xla/passes/map_region.h"

namespace kiln {
namespace {

using enum Opcode;
using enum ElementType;

// The type in which communicators combine elements of `type`.
ElementType CarrierOf(ElementType type) {
  if (IsInteger(type) || type == kPred) {
    return BitWidth(type) >= 32 || BitWidth(type) == 8
               ? type
               : IntegerType(BitWidth(type) < 8 ? 8 : 32, IsSigned(type));
  }
  return BitWidth(type) < 16 ? kF32 : type;
}

// The operation that a communicator can apply in place of `combiner`, if there is one.
std::optional<Opcode> ReductionOf(const Computation& combiner, ElementType type) {
  const std::optional<Opcode> opcode = BinaryOpcodeOf(combiner);
  if (type == kPred && (opcode == kOr || opcode == kAdd)) return kMaximum;
  if (type == kPred && opcode == kAnd) return kMinimum;
  const bool is_arithmetic = opcode == kMultiply || opcode == kMinimum || opcode == kMaximum;
  return opcode == kAdd || (is_arithmetic && !IsComplex(type)) ? opcode : std::nullopt;
}

// Rewrites one collective, an operand at a time.
class Expander {
 public:
  Expander(Builder& builder, const Instruction& collective)
      : builder_(builder), collective_(collective), groups_(collective.get<Collective>().groups) {}

  absl::StatusOr<Value> Expand(Value operand, const Shape& result) {
    if (result.type == kToken) return operand;
    if (result.element_count() == 0) return builder_.Constant(Literal(result));
    const int64_t axis = collective_.get<Collective>().dimension;
    switch (collective_.opcode) {
      case kAllReduce: return Reduce(kAllReduce, operand);
      case kAllGather: return Join(Move(kAllGather, Split(operand, 0, 1)), axis, result);
      case kAllToAll: return Join(Move(kAllToAll, Split(operand, axis, members())), axis, result);
      case kReduceScatter: {
        KILN_ASSIGN_OR_RETURN(const Value part, Reduce(kReduceScatter, Split(operand, axis, members())));
        return builder_.Reshape(part, result.dimensions);
      }
      default: return Move(collective_.opcode, operand);
    }
  }

 private:
  int64_t members() const { return std::ssize(groups_[0]); }

  Value Move(Opcode opcode, Value operand) { return builder_.Communicate(opcode, operand, {groups_}); }

  Value Split(Value whole, int64_t axis, int64_t count) { return SplitToFront(builder_, whole, axis, count); }

  // The inverse of Split.
  Value Join(Value parts, int64_t axis, const Shape& whole) {
    if (Product(DimensionSpan(whole.dimensions).first(axis)) > 1) {
      parts =
          builder_.Transpose(parts, InversePermutation(Joined({axis}, Complement(whole.rank() + 1, {axis}))));
    }
    return builder_.Reshape(parts, whole.dimensions);
  }

  absl::StatusOr<Value> Reduce(Opcode opcode, Value operand) {
    const ElementType type = operand.type();
    const std::optional<Opcode> reduction = ReductionOf(*collective_.regions[0], type);
    if (!reduction) return ReduceLocally(opcode, operand);
    const auto reduce = [&](Value value) {
      return builder_.Communicate(opcode, value, {groups_}, BinaryRegion(*reduction, value.type()));
    };
    if (!IsFloat(type) || reduction == kAdd || reduction == kMultiply) {
      return builder_.Convert(reduce(builder_.Convert(operand, CarrierOf(type))), type);
    }
    // Libraries disagree on NaNs and zeros, so floats are compared as integers, among which a NaN always
    // wins.
    const Value wide = builder_.Convert(operand, type == kF64 ? kF64 : kF32);
    const Value bits = builder_.BitcastConvert(wide, IntegerType(BitWidth(wide.type()), /*is_signed=*/true));
    const Value largest = AllButSign(builder_.Splat(bits.shape(), -1));
    const Value winner = reduction == kMaximum ? largest : builder_.Unary(kNot, largest);
    const Value keys =
        builder_.Select(builder_.Compare(Comparison::Direction::kNe, wide, wide), winner, Order(bits));
    return builder_.Convert(builder_.BitcastConvert(Order(reduce(keys)), wide.type()), type);
  }

  Value AllButSign(Value mask) {
    return builder_.Binary(kShiftRightLogical, mask, builder_.Splat(mask.shape(), 1));
  }

  // Between the bits of a float and an integer that orders as it does, in either direction.
  Value Order(Value bits) {
    const Value top = builder_.Splat(bits.shape(), BitWidth(bits.type()) - 1);
    return builder_.Binary(kXor, bits, AllButSign(builder_.Binary(kShiftRightArithmetic, bits, top)));
  }

  // Each device gets every contribution to its result, and applies the combiner itself.
  absl::StatusOr<Value> ReduceLocally(Opcode opcode, Value operand) {
    if (std::ranges::any_of(groups_, [&](const auto& group) { return std::ssize(group) != members(); })) {
      return Unimplemented(Describe(collective_), ": groups of different sizes cannot use this combiner");
    }
    const Value parts =
        opcode == kAllReduce ? Move(kAllGather, Split(operand, 0, 1)) : Move(kAllToAll, operand);
    Value total = builder_.SliceAlong(parts, 0, 0, 1);
    for (int64_t i = 1; i < members(); ++i) {
      total =
          MapRegion(builder_, *collective_.regions[0], {total, builder_.SliceAlong(parts, 0, i, i + 1)})[0];
    }
    return opcode == kAllReduce ? builder_.Reshape(total, operand.dimensions()) : total;
  }

  Builder& builder_;
  const Instruction& collective_;
  const DeviceGroups& groups_;
};

// Whether each device only ever gets its own operand back.
bool StaysHome(const Instruction& collective, int64_t device_count) {
  const DeviceGroups& groups = collective.get<Collective>().groups;
  return std::ssize(groups) == device_count &&
         std::ranges::all_of(groups, [](const auto& group) { return group.front() == group.back(); });
}

Values ExpandRagged(Builder& builder, Instruction ragged) {
  if (std::ranges::any_of(ragged.operands, [](Value each) { return each.shape().element_count() == 0; })) {
    return {ragged.operands[1]};
  }
  for (size_t i = 2; i < ragged.operands.size(); ++i) {
    ragged.operands[i] = builder.Convert(ragged.operands[i], kS64);
  }
  return builder.Add(std::move(ragged))->results();
}

}  // namespace

Value SplitToFront(Builder& builder, Value whole, int64_t axis, int64_t count) {
  Dimensions sizes = whole.dimensions();
  if (!sizes.empty()) sizes[axis] /= count;
  if (Product(DimensionSpan(sizes).first(axis)) == 1) return builder.Reshape(whole, Joined({count}, sizes));
  sizes.insert(sizes.begin() + axis, count);
  return builder.Transpose(builder.Reshape(whole, sizes),
                           Joined({axis}, Complement(std::ssize(sizes), {axis})));
}

absl::StatusOr<bool> CanonicalizeCollectives(Module& module) {
  absl::Status status;
  const bool changed =
      Rewrite(module, [&](Builder& builder, Instruction& instruction) -> std::optional<Values> {
        if (instruction.opcode == kDeviceNumber && module.device_count() == 1) {
          return Values{builder.Splat(instruction.shape(), 0)};
        }
        if (!IsCollective(instruction.opcode)) return std::nullopt;
        if (instruction.opcode == kRaggedAllToAll) return ExpandRagged(builder, instruction);
        if (StaysHome(instruction, module.device_count())) return instruction.operands;
        Values results;
        for (size_t i = 0; i < instruction.operands.size(); ++i) {
          const absl::StatusOr<Value> result =
              Expander(builder, instruction).Expand(instruction.operands[i], instruction.shapes[i]);
          status.Update(result.status());
          if (!result.ok()) return std::nullopt;
          results.push_back(*result);
        }
        return results;
      });
  KILN_RETURN_IF_ERROR(status);
  return changed;
}

}  // namespace kiln
