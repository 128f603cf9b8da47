#include "xla/backends/cpu/function_emitter.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/log/log.h"
#include "llvm/IR/Module.h"
#include "xla/backends/cpu/routine_calls.h"
#include "xla/backends/cpu/serial_steps.h"
#include "xla/backends/cpu/stage_emitter.h"
#include "xla/buffers/packing.h"
#include "xla/codegen/machine_code.h"
#include "xla/runtime/kernel_abi.h"

namespace kiln::cpu {
namespace {

// A loop works on a stack copy of a buffer this small, whose elements can then stay in registers.
constexpr int64_t kMaxCachedBytes = 64;

// The parameters of a KernelFunction.
enum Parameter : uint8_t { kBuffers, kTask, kScratch, kCancelled };

class FunctionEmitter {
 public:
  FunctionEmitter(Program& program, const Target& target, const Function& function, llvm::Module& module)
      : program_(program),
        target_(target),
        description_(function),
        builder_(module.getContext()),
        flow_(&builder_) {
    llvm::Type* const pointer = builder_.getPtrTy();
    auto* const type = llvm::FunctionType::get(builder_.getVoidTy(),
                                               {pointer, builder_.getInt64Ty(), pointer, pointer}, false);
    function_ = llvm::Function::Create(type, llvm::GlobalValue::ExternalLinkage, function.symbol, module);
    builder_.SetInsertPoint(llvm::BasicBlock::Create(module.getContext(), "", function_));
  }

  void Emit() {
    const Step& step = *description_.step;
    bool loops = false;
    ForEachStep(step, [&](const Step& inner) { loops |= inner.kind == Step::Kind::kWhile; });
    if (loops) function_->addFnAttr(kSmallLoopsAttribute);

    std::vector<std::pair<ArrayId, llvm::Value*>> write_backs;
    for (size_t i = 0; i < description_.buffers.size(); ++i) {
      const ArrayId array = description_.buffers[i];
      llvm::Value* const buffer = builder_.CreateLoad(
          builder_.getPtrTy(),
          builder_.CreateConstGEP1_64(builder_.getPtrTy(), function_->getArg(kBuffers), i));
      addresses_[array] = buffer;
      if (!loops || program_.arrays[array].bytes() > kMaxCachedBytes) continue;
      Copy(buffer, addresses_[array] = StackArray(array), array);
      if (std::ranges::binary_search(step.writes, array)) write_backs.emplace_back(array, buffer);
    }
    EmitStep(step);
    for (const auto& [array, buffer] : write_backs) Copy(addresses_[array], buffer, array);
    builder_.CreateRetVoid();
  }

 private:
  llvm::Value* StackArray(ArrayId id) {
    const int64_t bytes = program_.arrays[id].bytes();
    stack_bytes_ += bytes;
    llvm::BasicBlock& entry = function_->getEntryBlock();
    llvm::AllocaInst* const memory = llvm::IRBuilder<>(&entry, entry.begin())
                                         .CreateAlloca(llvm::ArrayType::get(builder_.getInt8Ty(), bytes));
    memory->setAlignment(llvm::Align(bytes > 16 ? kBufferAlignment : 16));
    return memory;
  }

  llvm::Value* AddressOf(ArrayId array) {
    llvm::Value*& address = addresses_[array];
    return address ? address : address = StackArray(array);
  }

  void Copy(llvm::Value* from, llvm::Value* to, ArrayId like) {
    const Array& array = program_.arrays[like];
    if (array.bytes() == 0) return;
    const llvm::Align alignment(ByteWidth(ComponentType(array.type)));
    builder_.CreateMemCpy(to, alignment, from, alignment, array.bytes());
  }

  void EmitBlock(const Block& block) {
    for (const Step& step : block) EmitStep(step);
  }

  void EmitStep(const Step& step) {
    switch (step.kind) {
      case Step::Kind::kKernel: return EmitKernel(step);
      case Step::Kind::kCopy:
        return Copy(AddressOf(step.reads[0]), AddressOf(step.writes[0]), step.writes[0]);
      case Step::Kind::kWhile: return EmitWhile(step);
      case Step::Kind::kConditional: return EmitConditional(step);
      case Step::Kind::kFunction: return EmitBlock(step.blocks[0]);
      default: LOG(FATAL) << "this kind of step is always a thunk";
    }
  }

  void EmitKernel(const Step& kernel) {
    const Packing scratch = PackPrivateArrays(program_, kernel, kBufferAlignment);
    for (const auto& [array, offset] : scratch.offsets) {
      // Scratch memory does not last from one kernel to the next.
      const bool is_shared =
          std::ranges::binary_search(kernel.reads, array) || std::ranges::binary_search(kernel.writes, array);
      const bool fits =
          program_.arrays[array].bytes() <= kMaxStackArrayBytes && stack_bytes_ < kMaxStackBytes;
      if (is_shared || fits) continue;
      addresses_[array] = builder_.CreatePtrAdd(function_->getArg(kScratch), builder_.getInt64(offset));
    }
    TileContext context{&flow_,
                        &program_,
                        &target_,
                        [&](ArrayId array) { return AddressOf(array); },
                        LlvmValues(kernel.tile_counts.size()),
                        kernel.tile_counts,
                        function_->getArg(kCancelled)};
    llvm::Value* task = function_->getArg(kTask);
    for (size_t axis = kernel.tile_counts.size(); axis-- > 0;) {
      llvm::Value* const count = builder_.getInt64(kernel.tile_counts[axis]);
      context.coordinates[axis] = axis == 0 ? task : builder_.CreateURem(task, count);
      if (axis > 0) task = builder_.CreateUDiv(task, count);
    }
    for (const Stage& stage : kernel.stages) {
      switch (stage.kind) {
        case Stage::Kind::kProduct: EmitProduct(context, stage); break;
        case Stage::Kind::kTranspose: EmitTranspose(context, stage); break;
        default: EmitLoops(context, stage);
      }
    }
  }

  void EmitWhile(const Step& loop) {
    const auto condition = [&] {
      EmitBlock(loop.blocks[0]);
      llvm::Value* const again =
          builder_.CreateIsNotNull(builder_.CreateLoad(builder_.getInt8Ty(), AddressOf(loop.selector)));
      return flow_.Unless(function_->getArg(kCancelled), again);
    };
    flow_.While(condition, [&] { EmitBlock(loop.blocks[1]); });
  }

  void EmitConditional(const Step& conditional) {
    flow_.Switch(builder_.CreateLoad(builder_.getInt32Ty(), AddressOf(conditional.selector)),
                 static_cast<int>(conditional.blocks.size()),
                 [&](int i) { EmitBlock(conditional.blocks[i]); });
  }

  Program& program_;
  const Target& target_;
  const Function& description_;
  llvm::IRBuilder<> builder_;
  ControlFlow flow_;
  llvm::Function* function_;
  absl::flat_hash_map<ArrayId, llvm::Value*> addresses_;
  int64_t stack_bytes_ = 0;
};

}  // namespace

int64_t ScratchSize(const Program& program, const Step& step) {
  int64_t size = 0;
  ForEachStep(step, [&](const Step& inner) {
    size = std::max(size, PackPrivateArrays(program, inner, kBufferAlignment).size);
  });
  return size;
}

void EmitFunction(Program& program, const Target& target, const Function& function, llvm::Module& module) {
  FunctionEmitter(program, target, function, module).Emit();
}

}  // namespace kiln::cpu
