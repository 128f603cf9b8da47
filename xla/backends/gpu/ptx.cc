#include "xla/backends/gpu/ptx.h"

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "llvm/IR/IntrinsicsNVPTX.h"
#include "llvm/IR/Module.h"
#include "xla/base/status.h"
#include "xla/buffers/copy_elision.h"
#include "xla/codegen/gpu_targets.h"
#include "xla/codegen/machine_code.h"
#include "xla/codegen/node_emitter.h"
#include "xla/fusion/canonicalize_reductions.h"
#include "xla/fusion/lowering.h"
#include "xla/kernel/transforms.h"

namespace kiln::gpu {
namespace {

constexpr int kWarpSize = 32;
constexpr int kGlobalAddressSpace = 1;

class KernelEmitter {
 public:
  KernelEmitter(Program& program, const Target& target, const Step& step, llvm::Module& module)
      : stage_(step.stages[0]),
        builder_(module.getContext()),
        flow_(&builder_),
        nodes_(&flow_, &program, &target, [this](ArrayId array) { return addresses_.at(array); }) {
    CollapseLoops(stage_, program.graph);
    std::vector<ArrayId> arrays = step.reads;
    arrays.insert(arrays.end(), step.writes.begin(), step.writes.end());
    const std::vector<llvm::Type*> parameters(arrays.size(), builder_.getPtrTy(kGlobalAddressSpace));
    llvm::Function* const function = llvm::Function::Create(
        llvm::FunctionType::get(builder_.getVoidTy(), parameters, false), llvm::GlobalValue::ExternalLinkage,
        absl::StrCat("kernel_", module.size()), module);
    function->setCallingConv(llvm::CallingConv::PTX_Kernel);
    for (size_t i = 0; i < arrays.size(); ++i) addresses_[arrays[i]] = function->getArg(i);
    builder_.SetInsertPoint(llvm::BasicBlock::Create(module.getContext(), "", function));
  }

  void Emit() {
    const auto read = [&](llvm::Intrinsic::ID special_register) {
      return builder_.CreateZExt(builder_.CreateIntrinsic(special_register, {}), builder_.getInt64Ty());
    };
    llvm::Value* const block_start = builder_.CreateMul(read(llvm::Intrinsic::nvvm_read_ptx_sreg_ctaid_x),
                                                        read(llvm::Intrinsic::nvvm_read_ptx_sreg_ntid_x));
    llvm::Value* const thread =
        builder_.CreateAdd(block_start, read(llvm::Intrinsic::nvvm_read_ptx_sreg_tid_x));
    if (stage_.kind == Stage::Kind::kMap) {
      EmitMap(thread);
    } else {
      EmitReduction(thread);
    }
    builder_.CreateRetVoid();
  }

 private:
  // Runs `body` at the `position`th iteration of the loops of one kind, if there is one.
  void AtIteration(Loop::Kind kind, llvm::Value* position, LlvmValues& carried,
                   absl::FunctionRef<void()> body) {
    llvm::Value* const count = builder_.getInt64(stage_.Iterations(stage_.LoopsOfKind(kind)));
    flow_.If(builder_.CreateICmpULT(position, count), carried, [&] {
      for (int loop = stage_.loop_count() - 1; loop >= 0; --loop) {
        if (stage_.loops[loop].kind != kind) continue;
        llvm::Value* const extent = builder_.getInt64(stage_.loops[loop].extent);
        nodes_.Bind(loop, builder_.CreateURem(position, extent));
        position = builder_.CreateUDiv(position, extent);
      }
      body();
    });
  }

  LlvmValues Values() {
    LlvmValues values;
    for (const Store& store : stage_.stores) values.push_back(nodes_.Emit(store.value));
    return values;
  }

  void Stores(const LlvmValues& values) {
    for (size_t i = 0; i < values.size(); ++i) nodes_.EmitStore(stage_.stores[i], values[i]);
  }

  void EmitMap(llvm::Value* thread) {
    LlvmValues none;
    AtIteration(Loop::Kind::kParallel, thread, none, [&] { Stores(Values()); });
  }

  // What the lane whose number differs in the bits of `distance` holds, moved 32 bits at a time.
  llvm::Value* Exchange(llvm::Value* value, int distance) {
    return MapParts(builder_, value, nullptr, [&](llvm::Value* part, llvm::Value*) {
      const unsigned bits = part->getType()->getScalarSizeInBits(), count = (bits + 31) / 32;
      llvm::Value* const integer = builder_.CreateZExt(builder_.CreateBitCast(part, builder_.getIntNTy(bits)),
                                                       builder_.getIntNTy(32 * count));
      llvm::Value* words =
          builder_.CreateBitCast(integer, llvm::FixedVectorType::get(builder_.getInt32Ty(), count));
      for (unsigned word = 0; word < count; ++word) {
        llvm::Value* const other =
            builder_.CreateIntrinsic(llvm::Intrinsic::nvvm_shfl_sync_bfly_i32,
                                     {builder_.getInt32(~0U), builder_.CreateExtractElement(words, word),
                                      builder_.getInt32(distance), builder_.getInt32(kWarpSize - 1)});
        words = builder_.CreateInsertElement(words, other, word);
      }
      return builder_.CreateBitCast(
          builder_.CreateTrunc(builder_.CreateBitCast(words, integer->getType()), builder_.getIntNTy(bits)),
          part->getType());
    });
  }

  void EmitReduction(llvm::Value* thread) {
    llvm::Value* const lane = builder_.CreateURem(thread, builder_.getInt64(kWarpSize));
    llvm::Value* const terms =
        builder_.getInt64(stage_.Iterations(stage_.LoopsOfKind(Loop::Kind::kCombined)));
    LlvmValues none, total;
    AtIteration(Loop::Kind::kParallel, builder_.CreateUDiv(thread, builder_.getInt64(kWarpSize)), none, [&] {
      for (const Node* identity : stage_.combiner.identity) total.push_back(nodes_.Emit(identity));
      flow_.Loop(terms, kWarpSize, total, [&](llvm::Value* first) {
        AtIteration(Loop::Kind::kCombined, builder_.CreateAdd(first, lane), total,
                    [&] { total = nodes_.Combine(stage_.combiner, total, Values()); });
      });
      for (int distance = kWarpSize / 2; distance > 0; distance /= 2) {
        LlvmValues other;
        for (llvm::Value* value : total) other.push_back(Exchange(value, distance));
        total = nodes_.Merge(stage_.combiner, total, other);
      }
      flow_.If(builder_.CreateIsNull(lane), none, [&] { Stores(total); });
    });
  }

  Stage stage_;
  llvm::IRBuilder<> builder_;
  ControlFlow flow_;
  absl::flat_hash_map<ArrayId, llvm::Value*> addresses_;
  NodeEmitter nodes_;
};

bool HasSchedule(const Step& step) {
  if (step.kind != Step::Kind::kKernel) return false;
  return step.stages[0].kind != Stage::Kind::kScan && !step.stages[0].LoopsOfKind(Loop::Kind::kSequential);
}

}  // namespace

absl::StatusOr<std::string> EmitPtx(Module& module, std::string_view architecture) {
  KILN_RETURN_IF_ERROR(CanonicalizeReductions(module).status());
  KILN_ASSIGN_OR_RETURN(Program program, Lower(module));
  ElideCopies(program);
  const Target target = PtxTarget(architecture);
  llvm::LLVMContext context;
  llvm::Module kernels("kiln", context);
  for (const Step& step : program.steps) {
    if (!HasSchedule(step)) {
      return Unimplemented("only elementwise operations and reductions have GPU schedules");
    }
    KernelEmitter(program, target, step, kernels).Emit();
  }
  return EmitMachineCode(kernels, target, CodeForm::kAssembly);
}

}  // namespace kiln::gpu
