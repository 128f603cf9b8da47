#pragma once

#include <cstdint>

#include "xla/kernel/program.h"

namespace kiln::cpu {

// An array this small that is private to a function lives on its stack, or in registers.
inline constexpr int64_t kMaxStackArrayBytes = 1024;
// For those that pass values between a function's kernels, and again for those inside its kernels.
inline constexpr int64_t kMaxStackBytes = 256 << 10;

// Wraps in function steps what gains from being one piece of machine code: each loop or branch that needs
// neither the pool nor a library, and each run of tiny steps.
void GatherSerialSteps(Program& program);

}  // namespace kiln::cpu
