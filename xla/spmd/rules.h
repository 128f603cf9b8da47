// The one table of what each operation does with its dimensions. It drives propagation and partitioning.
#pragma once

#include <optional>

#include "xla/hlo/ir.h"
#include "xla/spmd/factors.h"

namespace kiln::spmd {

// An operation of which nothing is known has no factors, and so gets whole arrays.
FactorRule RuleOf(const Instruction& instruction);
FactorRule IdentityRule(const Shape& shape, size_t array_count);

// How the results of the parts of reduced factors combine. Nothing if that takes the instruction's own
// region.
std::optional<Opcode> CombinerOf(const Instruction& instruction);

// An operation can work on the terms of a sum one at a time in its first `operand_count` operands: in all of
// them together, or if it is a product in any one.
struct Linearity {
  size_t operand_count = 0;
  bool is_product = false;
};
Linearity LinearityOf(const Instruction& instruction);

}  // namespace kiln::spmd
