#pragma once

#include "xla/kernel/program.h"

namespace kiln::cpu {

// Brings together the kernels and functions of one task each that do not depend on each other, and marks them
// to run side by side. Other kinds of step stay where they are, and nothing moves past them.
void OverlapSteps(Program& program);

}  // namespace kiln::cpu
