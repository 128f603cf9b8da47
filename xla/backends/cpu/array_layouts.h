#pragma once

#include "xla/codegen/target.h"
#include "xla/kernel/program.h"

namespace kiln::cpu {

// Stores a temporary whose last dimension is short, such as the coordinates of many points, with its last two
// dimensions exchanged, if the stages that use it then vectorise better. Kernels must have one stage each.
void ChooseArrayLayouts(Program& program, const Target& target);

}  // namespace kiln::cpu
