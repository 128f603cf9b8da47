// Makes a KernelFunction of a kernel or function step.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "xla/codegen/target.h"
#include "xla/kernel/program.h"

namespace llvm {
class Module;
}

namespace kiln::cpu {

struct Function {
  std::string symbol;  // Made from the text, so that it is the same in every program.
  std::string text;    // The step's canonical text, which determines the code.
  const Step* step;
  std::vector<ArrayId> buffers;  // The step's arrays that are not private, as its thunk passes them.
};

int64_t ScratchSize(const Program& program, const Step& step);

// Adds nodes to the program's graph, so calls for one program must not overlap.
void EmitFunction(Program& program, const Target& target, const Function& function, llvm::Module& module);

}  // namespace kiln::cpu
