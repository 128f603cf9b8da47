#pragma once

#include "xla/kernel/program.h"

namespace kiln::gpu {

// Makes every kernel take at most kMaxKernelArrays. One that has more works on copies of its smallest arrays,
// which lie together in one array for each type.
void LimitArguments(Program& program);

}  // namespace kiln::gpu
