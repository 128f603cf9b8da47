// kiln_transpose.
#pragma once

#include "xla/runtime/kernel_abi.h"
#include "xla/runtime/matrix/instruction_set.h"

namespace kiln {

decltype(&kiln_transpose) TransposeFor(InstructionSet set);

}  // namespace kiln
