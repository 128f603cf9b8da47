// Kernels for real GPUs.
#include "absl/strings/str_cat.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicsAMDGPU.h"
#include "llvm/IR/IntrinsicsNVPTX.h"
#include "llvm/IR/Module.h"
#include "xla/backends/gpu/dialect.h"

namespace kiln::gpu {
namespace {

// The two back ends number these alike.
constexpr unsigned kGlobalAddressSpace = 1, kSharedAddressSpace = 3;

class HardwareDialect : public Dialect {
 public:
  llvm::Value* Argument(int number) final { return function_->getArg(number); }

  llvm::Value* SharedArray(int64_t offset, int64_t) final {
    // An external array of no size is the memory that the launch asks for.
    constexpr llvm::StringRef kName = "shared_memory";
    llvm::Module& module = *function_->getParent();
    llvm::GlobalVariable* memory = module.getGlobalVariable(kName);
    if (memory == nullptr) {
      memory =
          new llvm::GlobalVariable(module, llvm::ArrayType::get(builder_.getInt8Ty(), 0),
                                   /*isConstant=*/false, llvm::GlobalValue::ExternalLinkage, nullptr, kName,
                                   nullptr, llvm::GlobalValue::NotThreadLocal, kSharedAddressSpace);
      memory->setAlignment(llvm::Align(kWidestAccessBytes));
    }
    return builder_.CreatePtrAdd(memory, builder_.getInt64(offset));
  }

 protected:
  HardwareDialect(const KernelSignature& signature, llvm::CallingConv::ID convention, llvm::Module& module,
                  llvm::IRBuilder<>& builder)
      : Dialect(builder) {
    Begin(signature.name,
          std::vector<llvm::Type*>(signature.arguments.size(), builder.getPtrTy(kGlobalAddressSpace)),
          module);
    function_->setCallingConv(convention);
    for (llvm::Argument& argument : function_->args()) {
      argument.addAttr(
          llvm::Attribute::getWithAlignment(module.getContext(), llvm::Align(kWidestAccessBytes)));
      // Not those that are written: LLVM would move their accesses past a barrier.
      if (!signature.arguments[argument.getArgNo()].is_read_only) continue;
      argument.addAttr(llvm::Attribute::NoAlias);
      argument.addAttr(llvm::Attribute::ReadOnly);
    }
  }

  llvm::Value* Call(llvm::Intrinsic::ID intrinsic, llvm::ArrayRef<llvm::Value*> operands = {}) {
    return builder_.CreateIntrinsic(intrinsic, {}, operands);
  }
};

class Nvidia final : public HardwareDialect {
 public:
  Nvidia(const KernelSignature& signature, llvm::Module& module, llvm::IRBuilder<>& builder)
      : HardwareDialect(signature, llvm::CallingConv::PTX_Kernel, module, builder) {
    function_->addFnAttr("nvvm.reqntid", absl::StrCat(signature.threads));
    function_->addFnAttr("nvvm.minctasm", "1");  // Or ptxas spills registers to fit more blocks.
  }

  llvm::Value* ThreadNumber() override { return Call(llvm::Intrinsic::nvvm_read_ptx_sreg_tid_x); }
  llvm::Value* BlockNumber() override { return Call(llvm::Intrinsic::nvvm_read_ptx_sreg_ctaid_x); }
  void Barrier() override {
    Call(llvm::Intrinsic::nvvm_barrier_cta_sync_aligned_all, {builder_.getInt32(0)});
  }

  llvm::Value* Shuffle(llvm::Value* word, llvm::Value* lane) override {
    llvm::Value *const all_lanes = builder_.getInt32(~0U), *const last_lane = builder_.getInt32(31);
    return Call(llvm::Intrinsic::nvvm_shfl_sync_idx_i32, {all_lanes, word, lane, last_lane});
  }

  llvm::SyncScope::ID DeviceScope() override {
    return builder_.getContext().getOrInsertSyncScopeID("device");
  }

  LlvmValues MultiplyMatrices(ElementType type, const LlvmValues& a, const LlvmValues& b,
                              const LlvmValues& c) override {
    LlvmValues operands;
    for (const absl::Span<llvm::Value* const> factor : {absl::MakeConstSpan(a), absl::MakeConstSpan(b)}) {
      for (size_t i = 0; i < factor.size(); i += 4 / ByteWidth(type)) {
        operands.push_back(RegisterOf(type, factor.subspan(i)));
      }
    }
    operands.insert(operands.end(), c.begin(), c.end());
    llvm::Value* const sums =
        Call(type == ElementType::kF32   ? llvm::Intrinsic::nvvm_mma_m16n8k8_row_col_tf32
             : type == ElementType::kF16 ? llvm::Intrinsic::nvvm_mma_m16n8k16_row_col_f32_f32
                                         : llvm::Intrinsic::nvvm_mma_m16n8k16_row_col_bf16,
             operands);
    LlvmValues elements;
    for (unsigned i = 0; i < c.size(); ++i) elements.push_back(builder_.CreateExtractValue(sums, i));
    return elements;
  }

  void StartCopy(llvm::Value* from, llvm::Value* to, int64_t bytes, llvm::Value* is_needed) override {
    if (bytes < 4) return Dialect::StartCopy(from, to, bytes, is_needed);
    Call(bytes == 16  ? llvm::Intrinsic::nvvm_cp_async_cg_shared_global_16_s
         : bytes == 8 ? llvm::Intrinsic::nvvm_cp_async_ca_shared_global_8_s
                      : llvm::Intrinsic::nvvm_cp_async_ca_shared_global_4_s,
         {to, from, builder_.CreateSelect(is_needed, builder_.getInt32(bytes), builder_.getInt32(0))});
  }

  void AwaitCopies() override { Call(llvm::Intrinsic::nvvm_cp_async_wait_all); }
  llvm::Value* PowerOfTwo(llvm::Value* x) override {
    return Call(llvm::Intrinsic::nvvm_ex2_approx_ftz_f, {x});
  }

  llvm::Value* ToBfloat(llvm::Value* x) override {
    return builder_.CreateBitCast(builder_.CreateFPTrunc(x, builder_.getBFloatTy()), builder_.getInt16Ty());
  }

 private:
  // The 32 bits that hold the first one or two of `elements`.
  llvm::Value* RegisterOf(ElementType type, absl::Span<llvm::Value* const> elements) {
    if (type == ElementType::kF32) return Call(llvm::Intrinsic::nvvm_f2tf32_rna, {elements[0]});
    llvm::Type* const halves = llvm::FixedVectorType::get(builder_.getHalfTy(), 2);
    return builder_.CreateBitCast(VectorOf(elements.first(2)),
                                  type == ElementType::kF16 ? halves : builder_.getInt32Ty());
  }
};

class Amd final : public HardwareDialect {
 public:
  Amd(const KernelSignature& signature, llvm::Module& module, llvm::IRBuilder<>& builder)
      : HardwareDialect(signature, llvm::CallingConv::AMDGPU_KERNEL, module, builder) {
    function_->addFnAttr("amdgpu-flat-work-group-size",
                         absl::StrCat(signature.threads, ",", signature.threads));
    function_->addFnAttr("uniform-work-group-size", "true");
    // Each of these would take registers, or make the runtime set up a service at every launch.
    for (const char* unused :
         {"completion-action", "default-queue", "dispatch-id", "dispatch-ptr", "heap-ptr", "hostcall-ptr",
          "implicitarg-ptr", "lds-kernel-id", "multigrid-sync-arg", "queue-ptr", "workgroup-id-y",
          "workgroup-id-z", "workitem-id-y", "workitem-id-z"}) {
      function_->addFnAttr(absl::StrCat("amdgpu-no-", unused));
    }
    // Version 5 loads in ROCm 5.7 and every later release.
    constexpr llvm::StringRef kVersion = "amdhsa_code_object_version";
    if (module.getModuleFlag(kVersion) == nullptr) module.addModuleFlag(llvm::Module::Error, kVersion, 500);
  }

  llvm::Value* ThreadNumber() override { return Call(llvm::Intrinsic::amdgcn_workitem_id_x); }
  llvm::Value* BlockNumber() override { return Call(llvm::Intrinsic::amdgcn_workgroup_id_x); }

  void Barrier() override {
    const llvm::SyncScope::ID block = builder_.getContext().getOrInsertSyncScopeID("workgroup");
    builder_.CreateFence(llvm::AtomicOrdering::Release, block);
    Call(llvm::Intrinsic::amdgcn_s_barrier);
    builder_.CreateFence(llvm::AtomicOrdering::Acquire, block);
  }

  llvm::Value* Shuffle(llvm::Value* word, llvm::Value* lane) override {
    return Call(llvm::Intrinsic::amdgcn_ds_bpermute,
                {builder_.CreateShl(lane, 2), word});  // By byte address.
  }

  llvm::SyncScope::ID DeviceScope() override { return builder_.getContext().getOrInsertSyncScopeID("agent"); }

  LlvmValues MultiplyMatrices(ElementType type, const LlvmValues& a, const LlvmValues& b,
                              const LlvmValues& c) override {
    llvm::Type* const half = type == ElementType::kF16 ? builder_.getHalfTy() : builder_.getInt16Ty();
    const auto factor = [&](const LlvmValues& elements) {
      return type == ElementType::kF32
                 ? elements[0]
                 : builder_.CreateBitCast(VectorOf(elements), llvm::FixedVectorType::get(half, 4));
    };
    llvm::Value* const plain = builder_.getInt32(0);  // No lanes are broadcast.
    return ElementsOf(Call(type == ElementType::kF32   ? llvm::Intrinsic::amdgcn_mfma_f32_16x16x4f32
                           : type == ElementType::kF16 ? llvm::Intrinsic::amdgcn_mfma_f32_16x16x16f16
                                                       : llvm::Intrinsic::amdgcn_mfma_f32_16x16x16bf16_1k,
                           {factor(a), factor(b), VectorOf(c), plain, plain, plain}));
  }

  llvm::Value* PowerOfTwo(llvm::Value* x) override {
    return builder_.CreateUnaryIntrinsic(llvm::Intrinsic::amdgcn_exp2, x);
  }

 private:
  unsigned LocalAddressSpace() const override { return 5; }

  // Without these promises a float atomic becomes a compare-and-swap loop.
  void Complete() override {
    llvm::MDNode* const empty = llvm::MDNode::get(builder_.getContext(), {});
    for (llvm::Instruction& instruction : llvm::instructions(*function_)) {
      if (!llvm::isa<llvm::AtomicRMWInst>(instruction)) continue;
      instruction.setMetadata("amdgpu.no.fine.grained.memory", empty);
      instruction.setMetadata("amdgpu.ignore.denormal.mode", empty);
    }
  }
};

}  // namespace

std::unique_ptr<Dialect> NvidiaDialect(const KernelSignature& signature, llvm::Module& module,
                                       llvm::IRBuilder<>& builder) {
  return std::make_unique<Nvidia>(signature, module, builder);
}

std::unique_ptr<Dialect> AmdDialect(const KernelSignature& signature, llvm::Module& module,
                                    llvm::IRBuilder<>& builder) {
  return std::make_unique<Amd>(signature, module, builder);
}

}  // namespace kiln::gpu
