// What is known of the regions that reductions, scatters and collectives combine elements with.
#pragma once

#include <optional>

#include "xla/hlo/ir.h"

namespace kiln {

// The operation of a region that is (a, b) -> operation(a, b).
std::optional<Opcode> BinaryOpcodeOf(const Computation& region);

// Whether the region is one commutative operation on its two parameters.
bool Commutes(const Computation& region);

// The scalar that changes nothing it is combined with, if the operation is associative and commutative.
std::optional<Literal> IdentityOf(Opcode combiner, ElementType type);

}  // namespace kiln
