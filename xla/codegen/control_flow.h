// Structured control flow in LLVM IR, with values hoisted as they are made.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "llvm/IR/IRBuilder.h"

namespace kiln {

using LlvmValues = std::vector<llvm::Value*>;

// Tracks the nest of loops and branches around the builder. The code before each stays open until it ends,
// so anything that does not depend on it can still be put there.
class ControlFlow {
 public:
  explicit ControlFlow(llvm::IRBuilder<>* builder) : builder_(*builder) {}

  llvm::IRBuilder<>& builder() const { return builder_; }
  int depth() const { return static_cast<int>(open_blocks_.size()); }

  // Runs `emit` with the builder at the end of the code that encloses it at `level`, at most depth().
  llvm::Value* At(int level, absl::FunctionRef<llvm::Value*()> emit);

  // In both of these, `body` may update `carried`, which afterwards holds the final values.
  // Counts from zero by `step` while below `end`, which must be positive and gives the type. The loop also
  // ends once the flag at `cancelled`, if any, is set.
  void Loop(llvm::Value* end, int64_t step, LlvmValues& carried,
            absl::FunctionRef<void(llvm::Value* counter)> body, llvm::Value* cancelled = nullptr);
  void If(llvm::Value* condition, LlvmValues& carried, absl::FunctionRef<void()> body);

  // These two are for the outermost level, and carry values only through memory.
  void While(absl::FunctionRef<llvm::Value*()> condition, absl::FunctionRef<void()> body);
  // A `number` out of range selects the last branch.
  void Switch(llvm::Value* number, int count, absl::FunctionRef<void(int)> branch);

  llvm::BasicBlock* NewBlock() const;
  // Stack memory that is valid until the next call. The whole function shares it, so its frame stays small.
  llvm::Value* Scratch(int64_t bytes);
  // `condition`, unless another thread has set the 32-bit flag at `cancelled`.
  llvm::Value* Unless(llvm::Value* cancelled, llvm::Value* condition);

 private:
  // Runs `body` in `first`, one level down, and returns the block that ends the code before it.
  llvm::BasicBlock* Nest(llvm::BasicBlock* first, absl::FunctionRef<void()> body);

  llvm::IRBuilder<>& builder_;
  std::vector<llvm::BasicBlock*> open_blocks_;
  llvm::AllocaInst* scratch_ = nullptr;
};

}  // namespace kiln
