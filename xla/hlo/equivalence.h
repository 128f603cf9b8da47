// Structural comparison of instructions and computations. Names and locations do not count.
#pragma once

#include <cstddef>

#include "xla/hlo/ir.h"

namespace kiln {

size_t HashAttributes(const Attributes& attributes);

// Whether the two compute the same function of their operands, which are not themselves compared: they have
// equal opcodes, shapes and attributes, and equivalent regions.
bool SameOperation(const Instruction& a, const Instruction& b);
size_t HashOperation(const Instruction& instruction);

// Whether the two list the same operations in the same order, wired in the same way. Parameters may stand
// anywhere in the list.
bool Equivalent(const Computation& a, const Computation& b);
size_t HashComputation(const Computation& computation);

}  // namespace kiln
