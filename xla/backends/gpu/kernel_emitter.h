// Makes a GPU kernel of a kernel or function step.
#pragma once

#include "xla/backends/gpu/architecture.h"
#include "xla/backends/gpu/kernel_schedule.h"

namespace llvm {
class Module;
}

namespace kiln::gpu {

// Adds nodes to the program's graph, so calls for one program must not overlap.
void EmitKernel(Program& program, const Architecture& architecture, const Target& target,
                const Function& function, const KernelSchedule& schedule, llvm::Module& module);

}  // namespace kiln::gpu
