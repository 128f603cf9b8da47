#include "xla/backends/gpu/dialect.h"

#include <algorithm>

#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/Local.h"

namespace kiln::gpu {

std::unique_ptr<Dialect> Dialect::Create(const Architecture& architecture, const KernelSignature& signature,
                                         llvm::Module& module, llvm::IRBuilder<>& builder) {
  switch (architecture.vendor) {
    case Architecture::Vendor::kNvidia: return NvidiaDialect(signature, module, builder);
    case Architecture::Vendor::kAmd: return AmdDialect(signature, module, builder);
    case Architecture::Vendor::kEmulator:
      return EmulatorDialect(architecture.warp_size, signature, module, builder);
  }
}

void Dialect::Begin(const std::string& name, llvm::ArrayRef<llvm::Type*> parameters, llvm::Module& module) {
  function_ = llvm::Function::Create(llvm::FunctionType::get(builder_.getVoidTy(), parameters, false),
                                     llvm::GlobalValue::ExternalLinkage, name, module);
  function_->setConvergent();
  // The entry block holds only the arrays' addresses, so that more can be added at any time.
  llvm::BasicBlock* const entry = llvm::BasicBlock::Create(module.getContext(), "", function_);
  builder_.SetInsertPoint(llvm::BasicBlock::Create(module.getContext(), "", function_));
  llvm::BranchInst::Create(builder_.GetInsertBlock(), entry);
}

llvm::IRBuilder<> Dialect::AtEntry() const {
  return llvm::IRBuilder<>(function_->getEntryBlock().getTerminator());
}

llvm::Value* Dialect::LocalArray(int64_t bytes) {
  llvm::AllocaInst* const memory =
      AtEntry().CreateAlloca(llvm::ArrayType::get(builder_.getInt8Ty(), bytes), LocalAddressSpace(), nullptr);
  memory->setAlignment(llvm::Align(kWidestAccessBytes));
  return memory;
}

llvm::Value* Dialect::LoadOrZero(llvm::Value* address, int64_t bytes, llvm::Value* is_needed) {
  llvm::Type* type = builder_.getIntNTy(8 * std::min<int64_t>(bytes, 4));
  if (bytes > 4) type = llvm::FixedVectorType::get(type, bytes / 4);
  return builder_.CreateSelect(is_needed, builder_.CreateAlignedLoad(type, address, llvm::Align(bytes)),
                               llvm::Constant::getNullValue(type));
}

void Dialect::StartCopy(llvm::Value* from, llvm::Value* to, int64_t bytes, llvm::Value* is_needed) {
  builder_.CreateAlignedStore(LoadOrZero(from, bytes, is_needed), to, llvm::Align(bytes));
}

llvm::Value* Dialect::VectorOf(absl::Span<llvm::Value* const> elements) {
  llvm::Value* vector =
      llvm::PoisonValue::get(llvm::FixedVectorType::get(elements[0]->getType(), elements.size()));
  for (size_t i = 0; i < elements.size(); ++i) vector = builder_.CreateInsertElement(vector, elements[i], i);
  return vector;
}

LlvmValues Dialect::ElementsOf(llvm::Value* vector) {
  LlvmValues elements(llvm::cast<llvm::FixedVectorType>(vector->getType())->getNumElements());
  for (size_t i = 0; i < elements.size(); ++i) elements[i] = builder_.CreateExtractElement(vector, i);
  return elements;
}

void Dialect::Finish() {
  builder_.CreateRetVoid();
  // LLVM joins neighbouring accesses only if they say how well they are aligned.
  const llvm::DataLayout& layout = function_->getDataLayout();
  const auto raise_alignment = [&](auto* access) {
    if (access == nullptr) return;
    const llvm::Align known = llvm::getKnownAlignment(access->getPointerOperand(), layout);
    access->setAlignment(std::max(access->getAlign(), std::min(known, llvm::Align(kWidestAccessBytes))));
  };
  for (llvm::Instruction& instruction : llvm::instructions(*function_)) {
    raise_alignment(llvm::dyn_cast<llvm::LoadInst>(&instruction));
    raise_alignment(llvm::dyn_cast<llvm::StoreInst>(&instruction));
  }
  Complete();
}

}  // namespace kiln::gpu
