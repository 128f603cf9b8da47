// Kernels for the emulator: host functions that run one thread, and check each of its accesses.
#include <array>
#include <cstddef>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "xla/backends/gpu/dialect.h"
#include "xla/codegen/elements.h"
#include "xla/runtime/emulator/grid_abi.h"

namespace kiln::gpu {
namespace {

class Emulator final : public Dialect {
 public:
  Emulator(int warp_size, const KernelSignature& signature, llvm::Module& module, llvm::IRBuilder<>& builder)
      : Dialect(builder), warp_size_(warp_size), signature_(signature) {
    Begin(signature.name, {builder.getPtrTy(), builder.getPtrTy()}, module);
  }

  llvm::Value* Argument(int number) override {
    llvm::IRBuilder<> entry = AtEntry();
    return AddArray(Read(entry, entry.getPtrTy(), function_->getArg(0), number * sizeof(void*)), 0,
                    {number, signature_.arguments[number].bytes});
  }

  llvm::Value* SharedArray(int64_t offset, int64_t bytes) override {
    llvm::IRBuilder<> entry = AtEntry();
    return AddArray(Read(entry, entry.getPtrTy(), thread(), offsetof(EmulatedThread, shared_memory)), offset,
                    {kShared, bytes});
  }

  llvm::Value* ThreadNumber() override {
    return Read(builder_, builder_.getInt32Ty(), thread(), offsetof(EmulatedThread, thread));
  }
  llvm::Value* BlockNumber() override {
    return Read(builder_, builder_.getInt32Ty(), thread(), offsetof(EmulatedThread, block));
  }

  void Barrier() override {
    threads_meet_ = true;
    Call(builder_, offsetof(EmulatedThread, barrier), {});
  }

  llvm::Value* Shuffle(llvm::Value* word, llvm::Value* lane) override {
    llvm::Value* const table =
        Call(builder_, offsetof(EmulatedThread, meet_warp), {InMemory(word, brought_), builder_.getInt64(4)});
    llvm::Value* const offset =
        builder_.CreateMul(builder_.CreateAnd(lane, warp_size_ - 1), builder_.getInt32(kEmulatedLaneBytes));
    return builder_.CreateLoad(word->getType(), builder_.CreatePtrAdd(table, offset));
  }

  LlvmValues MultiplyMatrices(ElementType type, const LlvmValues& a, const LlvmValues& b,
                              const LlvmValues& c) override {
    LlvmValues factors = a;
    factors.insert(factors.end(), b.begin(), b.end());
    llvm::Value *const sums = VectorOf(c), *const depth = builder_.getInt64(a.size() * warp_size_ / 16);
    llvm::Value* const widened = FromMemory(builder_, {}, type, VectorOf(factors));
    Call(builder_, offsetof(EmulatedThread, multiply_matrices),
         {InMemory(widened, brought_), depth, InMemory(sums, sums_)});
    return ElementsOf(builder_.CreateLoad(sums->getType(), sums_));
  }

  void StartCopy(llvm::Value* from, llvm::Value* to, int64_t bytes, llvm::Value* is_needed) override {
    llvm::Value* const data = LoadOrZero(from, bytes, is_needed);
    // Whoever reads too early finds NaN, and the checks see the access.
    builder_.CreateAlignedStore(llvm::Constant::getAllOnesValue(data->getType()), to, llvm::Align(bytes));
    Call(builder_, offsetof(EmulatedThread, start_copy),
         {to, InMemory(data, brought_), builder_.getInt64(bytes)});
  }

  void AwaitCopies() override {
    threads_meet_ = true;
    Call(builder_, offsetof(EmulatedThread, await_copies), {});
  }

  llvm::SyncScope::ID DeviceScope() override { return llvm::SyncScope::System; }

 private:
  static constexpr int64_t kShared = -1;
  struct Extent {
    int64_t argument, bytes;
  };

  llvm::Value* thread() const { return function_->getArg(1); }

  static llvm::LoadInst* Read(llvm::IRBuilder<>& builder, llvm::Type* type, llvm::Value* base,
                              int64_t offset) {
    return builder.CreateLoad(type, builder.CreatePtrAdd(base, builder.getInt64(offset)));
  }

  // Calls one of the functions in EmulatedThread. Those that return anything return a pointer.
  llvm::Value* Call(llvm::IRBuilder<>& builder, int64_t member, std::vector<llvm::Value*> operands) const {
    operands.insert(operands.begin(), thread());
    std::vector<llvm::Type*> types;
    for (const llvm::Value* operand : operands) types.push_back(operand->getType());
    return builder.CreateCall(llvm::FunctionType::get(builder.getPtrTy(), types, false),
                              Read(builder, builder.getPtrTy(), thread(), member), operands);
  }

  // Only threads with stacks of their own hand anything to the engine.
  llvm::Value* InMemory(llvm::Value* value, llvm::Value*& memory) {
    threads_meet_ = true;
    if (memory == nullptr) memory = LocalArray(kEmulatedLaneBytes);
    builder_.CreateAlignedStore(value, memory, llvm::Align(kWidestAccessBytes));
    return memory;
  }

  int64_t SizeOf(llvm::Type* type) const { return function_->getDataLayout().getTypeStoreSize(type); }

  llvm::Value* AddArray(llvm::LoadInst* memory, int64_t offset, Extent extent) {
    llvm::LLVMContext& context = builder_.getContext();
    memory->setMetadata(
        llvm::LLVMContext::MD_align,
        llvm::MDNode::get(context, llvm::ConstantAsMetadata::get(builder_.getInt64(kWidestAccessBytes))));
    llvm::Value* const base = AtEntry().CreatePtrAdd(memory, builder_.getInt64(offset));
    arrays_[base] = extent;
    return base;
  }

  void Complete() override {
    std::vector<llvm::Instruction*> instructions;
    for (llvm::Instruction& instruction : llvm::instructions(*function_)) {
      instructions.push_back(&instruction);
    }
    // From the end, so that splitting a block moves few instructions.
    for (llvm::Instruction* instruction : llvm::reverse(instructions)) {
      if (auto* load = llvm::dyn_cast<llvm::LoadInst>(instruction)) Check(*load, load->getType());
      if (auto* store = llvm::dyn_cast<llvm::StoreInst>(instruction)) {
        Check(*store, store->getValueOperand()->getType());
      }
      if (auto* update = llvm::dyn_cast<llvm::AtomicRMWInst>(instruction)) Check(*update, update->getType());
      if (auto* swap = llvm::dyn_cast<llvm::AtomicCmpXchgInst>(instruction)) {
        Check(*swap, swap->getNewValOperand()->getType());
      }
    }
    std::vector<uint64_t> description = {static_cast<uint64_t>(warp_size_), threads_meet_,
                                         signature_.arguments.size()};
    for (const KernelSignature::Argument& argument : signature_.arguments) {
      description.push_back(argument.bytes);
    }
    llvm::Constant* const words = llvm::ConstantDataArray::get(builder_.getContext(), description);
    new llvm::GlobalVariable(*function_->getParent(), words->getType(), /*isConstant=*/true,
                             llvm::GlobalValue::ExternalLinkage, words,
                             absl::StrCat(signature_.name, kEmulatedDescriptionSuffix));
  }

  // Holds an access to the bounds of the array that its address came from, and to the alignment that it
  // claims.
  template <typename Access>
  void Check(Access& access, llvm::Type* type) {
    llvm::Value *const address = access.getPointerOperand(), *base = address;
    while (!arrays_.contains(base) && llvm::isa<llvm::GetElementPtrInst>(base)) {
      base = llvm::cast<llvm::GetElementPtrInst>(base)->getPointerOperand();
    }
    if (!arrays_.contains(base)) return;
    const auto [argument, bytes] = arrays_[base];
    const int64_t size = SizeOf(type);
    llvm::IRBuilder<> builder(&access);
    llvm::Value* const where = builder.CreatePtrToInt(address, builder.getInt64Ty());
    llvm::Value* const offset = builder.CreateSub(where, builder.CreatePtrToInt(base, builder.getInt64Ty()));
    // Turned right, a misaligned offset is huge.
    const int64_t shift = llvm::Log2(access.getAlign());
    llvm::Value* const units = builder.CreateIntrinsic(llvm::Intrinsic::fshr, {offset->getType()},
                                                       {offset, offset, builder.getInt64(shift)});
    llvm::Value* const is_valid =
        builder.CreateICmpULT(units, builder.getInt64(bytes < size ? 0 : ((bytes - size) >> shift) + 1));

    llvm::BasicBlock *const before = access.getParent(), *const after = before->splitBasicBlock(&access);
    before->getTerminator()->eraseFromParent();
    llvm::BranchInst::Create(after, FaultBlock(), is_valid, before);
    const std::array<llvm::Value*, 4> details = {builder.getInt64(argument), offset, builder.getInt64(size),
                                                 builder.getInt64(bytes)};
    for (size_t i = 0; i < details.size(); ++i) fault_details_[i]->addIncoming(details[i], before);
    if (argument != kShared || access.isAtomic() || signature_.threads == 1) return;
    builder.SetInsertPoint(&access);
    Call(builder, offsetof(EmulatedThread, note_shared_access),
         {address, builder.getInt64(size), builder.getInt64(access.mayWriteToMemory())});
  }

  llvm::BasicBlock* FaultBlock() {
    if (fault_details_[0] == nullptr) {
      llvm::IRBuilder<> builder(llvm::BasicBlock::Create(builder_.getContext(), "fault", function_));
      for (llvm::PHINode*& detail : fault_details_) detail = builder.CreatePHI(builder.getInt64Ty(), 8);
      Call(builder, offsetof(EmulatedThread, report_fault), {fault_details_.begin(), fault_details_.end()});
      builder.CreateRetVoid();
    }
    return fault_details_[0]->getParent();
  }

  const int warp_size_;
  const KernelSignature signature_;
  absl::flat_hash_map<llvm::Value*, Extent> arrays_;
  llvm::Value *brought_ = nullptr, *sums_ = nullptr;
  std::array<llvm::PHINode*, 4> fault_details_ = {};
  bool threads_meet_ = false;
};

}  // namespace

std::unique_ptr<Dialect> EmulatorDialect(int warp_size, const KernelSignature& signature,
                                         llvm::Module& module, llvm::IRBuilder<>& builder) {
  return std::make_unique<Emulator>(warp_size, signature, module, builder);
}

}  // namespace kiln::gpu
