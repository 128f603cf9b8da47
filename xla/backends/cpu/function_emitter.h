// Makes a KernelFunction of a kernel or function step.
#pragma once

#include <cstdint>

#include "xla/backends/thunk_builder.h"
#include "xla/codegen/target.h"
#include "xla/kernel/program.h"

namespace llvm {
class Module;
}

namespace kiln::cpu {

int64_t ScratchSize(const Program& program, const Step& step);

// Adds nodes to the program's graph, so calls for one program must not overlap.
void EmitFunction(Program& program, const Target& target, const Function& function, llvm::Module& module);

}  // namespace kiln::cpu
