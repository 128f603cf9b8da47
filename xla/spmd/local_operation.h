#pragma once

#include "xla/spmd/division.h"
#include "xla/spmd/shard_builder.h"

namespace kiln::spmd {

// Builds what one device does of an operation, from its parts of the operands. If the operation's own region
// must combine the results of the parts, that is done too, and they are no longer unreduced in `division`.
Values BuildLocalOperation(ShardBuilder& builder, const Instruction& instruction, Values operands,
                           Division& division);

}  // namespace kiln::spmd
