#include "xla/codegen/control_flow.h"

namespace kiln {

llvm::BasicBlock* ControlFlow::NewBlock() const {
  return llvm::BasicBlock::Create(builder_.getContext(), "", builder_.GetInsertBlock()->getParent());
}

llvm::Value* ControlFlow::Scratch(int64_t bytes) {
  llvm::Type* const type = llvm::ArrayType::get(builder_.getInt8Ty(), bytes);
  if (!scratch_) {
    llvm::BasicBlock& entry = builder_.GetInsertBlock()->getParent()->getEntryBlock();
    scratch_ = llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(type);
    scratch_->setAlignment(llvm::Align(sizeof(double)));
  }
  if (scratch_->getAllocatedType()->getArrayNumElements() < bytes) scratch_->setAllocatedType(type);
  return scratch_;
}

llvm::Value* ControlFlow::Unless(llvm::Value* cancelled, llvm::Value* condition) {
  llvm::Value* const flag = builder_.CreateLoad(builder_.getInt32Ty(), cancelled, /*isVolatile=*/true);
  return builder_.CreateAnd(condition, builder_.CreateIsNull(flag));
}

llvm::Value* ControlFlow::At(int level, absl::FunctionRef<llvm::Value*()> emit) {
  if (level >= depth()) return emit();
  std::vector<llvm::BasicBlock*> inner(open_blocks_.begin() + level + 1, open_blocks_.end());
  llvm::BasicBlock* const current = builder_.GetInsertBlock();
  builder_.SetInsertPoint(open_blocks_[level]);
  open_blocks_.resize(level);
  llvm::Value* const value = emit();
  open_blocks_.push_back(builder_.GetInsertBlock());
  open_blocks_.insert(open_blocks_.end(), inner.begin(), inner.end());
  builder_.SetInsertPoint(current);
  return value;
}

llvm::BasicBlock* ControlFlow::Nest(llvm::BasicBlock* first, absl::FunctionRef<void()> body) {
  open_blocks_.push_back(builder_.GetInsertBlock());
  builder_.SetInsertPoint(first);
  body();
  llvm::BasicBlock* const before = open_blocks_.back();
  open_blocks_.pop_back();
  return before;
}

void ControlFlow::Loop(llvm::Value* end, int64_t step, LlvmValues& carried,
                       absl::FunctionRef<void(llvm::Value* counter)> body, llvm::Value* cancelled) {
  llvm::BasicBlock* const header = NewBlock();
  LlvmValues initial = carried;
  initial.push_back(llvm::ConstantInt::get(end->getType(), 0));
  std::vector<llvm::PHINode*> phis;
  llvm::BasicBlock* const before = Nest(header, [&] {
    for (llvm::Value* value : initial) phis.push_back(builder_.CreatePHI(value->getType(), 2));
    carried.assign(phis.begin(), phis.end() - 1);
    body(phis.back());
  });
  llvm::Value* const next =
      builder_.CreateAdd(phis.back(), llvm::ConstantInt::get(end->getType(), step), "", true, true);
  for (size_t i = 0; i < phis.size(); ++i) {
    phis[i]->addIncoming(initial[i], before);
    phis[i]->addIncoming(i < carried.size() ? carried[i] : next, builder_.GetInsertBlock());
  }
  llvm::BasicBlock* const after = NewBlock();
  llvm::Value* const more = builder_.CreateICmpSLT(next, end);
  builder_.CreateCondBr(cancelled ? Unless(cancelled, more) : more, header, after);
  llvm::BranchInst::Create(header, before);
  builder_.SetInsertPoint(after);
}

void ControlFlow::If(llvm::Value* condition, LlvmValues& carried, absl::FunctionRef<void()> body) {
  llvm::BasicBlock* const taken = NewBlock();
  const LlvmValues initial = carried;
  llvm::BasicBlock* const before = Nest(taken, body);
  llvm::BasicBlock *const last = builder_.GetInsertBlock(), *const after = NewBlock();
  builder_.CreateBr(after);
  llvm::BranchInst::Create(taken, after, condition, before);
  builder_.SetInsertPoint(after);
  for (size_t i = 0; i < carried.size(); ++i) {
    llvm::PHINode* const phi = builder_.CreatePHI(initial[i]->getType(), 2);
    phi->addIncoming(initial[i], before);
    phi->addIncoming(carried[i], last);
    carried[i] = phi;
  }
}

void ControlFlow::While(absl::FunctionRef<llvm::Value*()> condition, absl::FunctionRef<void()> body) {
  llvm::BasicBlock *const test = NewBlock(), *const again = NewBlock(), *const after = NewBlock();
  builder_.CreateBr(test);
  builder_.SetInsertPoint(test);
  builder_.CreateCondBr(condition(), again, after);
  builder_.SetInsertPoint(again);
  body();
  builder_.CreateBr(test);
  builder_.SetInsertPoint(after);
}

void ControlFlow::Switch(llvm::Value* number, int count, absl::FunctionRef<void(int)> branch) {
  llvm::BasicBlock* const after = NewBlock();
  llvm::SwitchInst* const choice = builder_.CreateSwitch(number, after);
  for (int i = 0; i < count; ++i) {
    llvm::BasicBlock* const first = NewBlock();
    if (i + 1 < count) {
      choice->addCase(builder_.getInt32(i), first);
    } else {
      choice->setDefaultDest(first);
    }
    builder_.SetInsertPoint(first);
    branch(i);
    builder_.CreateBr(after);
  }
  builder_.SetInsertPoint(after);
}

}  // namespace kiln
