// Moving elements of any type between threads, as 32-bit words.
#pragma once

#include "xla/backends/gpu/dialect.h"
#include "xla/codegen/control_flow.h"

namespace kiln::gpu {

LlvmValues ToWords(llvm::IRBuilder<>& builder, const LlvmValues& values);
LlvmValues FromWords(llvm::IRBuilder<>& builder, const LlvmValues& words, const LlvmValues& like);

// What `values` are in another lane of the warp. Every lane must take part.
LlvmValues ValuesOfLane(Dialect& dialect, llvm::IRBuilder<>& builder, const LlvmValues& values,
                        llvm::Value* lane);

}  // namespace kiln::gpu
