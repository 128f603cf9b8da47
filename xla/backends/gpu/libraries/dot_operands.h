// A dot's operands as a library would see them.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "xla/hlo/ir.h"

namespace kiln::gpu {

// One side of a dot.
struct Side {
  Value value;
  Dimensions batch, free, contracting;
  char letter;  // Of the free dimensions.

  int64_t SizeOf(const Dimensions& group) const { return Product(Pick(value.dimensions(), group)); }

  // Its letters from major to minor, if each group of dimensions lies together and in order. Otherwise empty.
  std::string StoredOrder() const;
};
std::array<Side, 2> SidesOf(const Instruction& dot);

Value Unwidened(Value value);  // `value` before a conversion that only widened it.

// The pairs of types in which a library could take the operands without loss, the fastest first.
std::vector<std::array<ElementType, 2>> OperandTypes(const Instruction& dot);

// False of matrix-vector and tiny products, which are better as generated code that fuses with its
// neighbours.
bool IsWorthALibrary(const Instruction& dot, ElementType operand_type);

}  // namespace kiln::gpu
