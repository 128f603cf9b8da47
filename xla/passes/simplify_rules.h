// The simplifier's rules, one function for each family of operations. Each returns what replaces the
// instruction, or nothing. Its operands are already simplified, none is empty, and whatever it builds is
// simplified in turn.
#pragma once

#include <optional>

#include "xla/hlo/builder.h"
#include "xla/hlo/ir.h"

namespace kiln::simplify {

Value FoldConstant(Builder& builder, const Instruction& instruction);
Value SimplifyElementwise(Builder& builder, const Instruction& instruction);
Value SimplifyLayout(Builder& builder, const Instruction& instruction);  // Broadcast, reshape, transpose...
Value SimplifyPieces(Builder& builder, const Instruction& instruction);  // Slice, concatenate and pad.
std::optional<Values> SimplifyIndexing(Builder& builder, const Instruction& instruction);
std::optional<Values> SimplifyReduction(Builder& builder, const Instruction& instruction);

// Rules on elementwise instructions that belong with their operands' families.
Value ComputeBeforeBroadcast(Builder& builder, const Instruction& instruction);
Value JoinPaddedPieces(Builder& builder, Value lhs, Value rhs);

// A value seen as copies of `source`, whose dimensions other than those of size one go to `axes`.
struct Expansion {
  Value source;
  Dimensions axes;
};
// Any value has one; broadcasts, and reshapes that only move dimensions of size one, are seen through.
Expansion ExpansionOf(Value value);
Value Expand(Builder& builder, const Expansion& expansion, const Dimensions& sizes);

// The scalar that fills `value`, whether constant or not; otherwise nothing.
Value FillerOf(Value value);
// The clamped starts of a dynamic slice or update, if all that matter are constants.
std::optional<Dimensions> ConstantStarts(const Instruction& instruction);

inline std::optional<Values> AsResults(Value value) {
  return value ? std::optional(Values{value}) : std::nullopt;
}

}  // namespace kiln::simplify
