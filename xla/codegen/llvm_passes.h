// Which of LLVM's passes run. Kiln emits vector code that is already optimised, so few of them pay.
#pragma once

#include "llvm/IR/LegacyPassManager.h"

namespace kiln {

// Takes the passes of LLVM's x86 code generator, and drops those that cost compile time for nothing.
class LeanPassManager : public llvm::legacy::PassManager {
 public:
  void add(llvm::Pass* pass) override;
};

// Keeps tiny arrays in registers, and simplifies the code that results.
void AddSmallLoopPasses(llvm::legacy::PassManagerBase& passes);

}  // namespace kiln
