#include "xla/backends/gpu/kernel_emitter.h"

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/log/log.h"
#include "llvm/IR/Module.h"
#include "xla/backends/gpu/stage_emitter.h"
#include "xla/codegen/machine_code.h"
#include "xla/stream_executor/loop_signal.h"

namespace kiln::gpu {
namespace {

KernelSignature SignatureOf(const Function& function, const Program& program,
                            const KernelSchedule& schedule) {
  KernelSignature signature{function.symbol, schedule.threads};
  for (const ArrayId array : function.buffers) {
    signature.arguments.push_back(
        {program.arrays[array].bytes(), !std::ranges::binary_search(function.step->writes, array)});
  }
  if (schedule.has_loop()) signature.arguments.push_back({sizeof(LoopSignal), /*is_read_only=*/false});
  return signature;
}

class KernelEmitter {
 public:
  KernelEmitter(Program& program, const Architecture& architecture, const Target& target,
                const Function& function, const KernelSchedule& schedule, llvm::Module& module)
      : function_(function),
        schedule_(schedule),
        builder_(module.getContext()),
        flow_(&builder_),
        dialect_(Dialect::Create(architecture, SignatureOf(function, program, schedule), module, builder_)),
        block_{flow_,
               *dialect_,
               program,
               target,
               schedule,
               architecture.warp_size,
               [this](ArrayId array) { return AddressOf(array); },
               function.step->tile_counts} {}

  void Emit() {
    if (schedule_.threads == 1) dialect_->function().addFnAttr(kSmallLoopsAttribute);
    LocateBlock();
    absl::flat_hash_map<ArrayId, llvm::Value*> homes;
    for (int i = 0; i < std::ssize(function_.buffers); ++i) {
      addresses_[function_.buffers[i]] = dialect_->Argument(i);
    }
    for (const ArrayId array : schedule_.cached) {
      homes.insert(addresses_.extract(array));
      Copy(homes[array], AddressOf(array), array);
      needs_barrier_ = true;
    }
    if (schedule_.has_loop()) {
      trips_to_poll_ = dialect_->LocalArray(sizeof(int32_t));
      builder_.CreateStore(builder_.getInt32(schedule_.trips_per_poll), trips_to_poll_);
    }
    EmitStep(*function_.step);
    for (const ArrayId array : schedule_.cached) {
      if (!std::ranges::binary_search(function_.step->writes, array)) continue;
      Synchronize();
      Copy(AddressOf(array), homes[array], array);
    }
    dialect_->Finish();
  }

 private:
  void LocateBlock() {
    block_.thread = schedule_.threads == 1 ? builder_.getInt32(0) : dialect_->ThreadNumber();
    llvm::Value* rest = dialect_->BlockNumber();
    int64_t left = schedule_.blocks_per_tile * Product(block_.tile_counts);
    const auto take = [&](int64_t count) -> llvm::Value* {
      if (count == 1) return builder_.getInt32(0);
      if ((left /= count) == 1) return rest;
      return builder_.CreateURem(std::exchange(rest, builder_.CreateUDiv(rest, builder_.getInt32(count))),
                                 builder_.getInt32(count));
    };
    block_.block_in_tile = take(schedule_.blocks_per_tile);
    block_.tile_coordinates.resize(block_.tile_counts.size());
    for (size_t axis = block_.tile_counts.size(); axis-- > 0;) {
      block_.tile_coordinates[axis] = take(block_.tile_counts[axis]);
    }
  }

  llvm::Value* AddressOf(ArrayId array) {
    llvm::Value*& address = addresses_[array];
    if (address != nullptr) return address;
    const int64_t bytes = block_.program.arrays[array].bytes();
    const auto shared = schedule_.shared_offsets.find(array);
    return address = shared == schedule_.shared_offsets.end() ? dialect_->LocalArray(bytes)
                                                              : dialect_->SharedArray(shared->second, bytes);
  }

  void Synchronize() {
    if (std::exchange(needs_barrier_, false) && schedule_.threads > 1) dialect_->Barrier();
  }

  // Comes before each use of memory that the block's threads share out among themselves.
  void BeginAccesses() {
    Synchronize();
    needs_barrier_ = true;
  }

  void Copy(llvm::Value* from, llvm::Value* to, ArrayId like) {
    const Array& array = block_.program.arrays[like];
    const int64_t width = std::min<int64_t>(ByteWidth(array.type), 8), count = array.bytes() / width;
    if (count == 0) return;
    llvm::Type* const word = builder_.getIntNTy(8 * width);
    LlvmValues none;
    flow_.Loop(builder_.getInt32(count), schedule_.threads, none, [&](llvm::Value* first) {
      llvm::Value* const position = builder_.CreateAdd(first, block_.thread);
      flow_.If(builder_.CreateICmpULT(position, builder_.getInt32(count)), none, [&] {
        llvm::Value* const value =
            builder_.CreateAlignedLoad(word, builder_.CreateGEP(word, from, position), llvm::Align(width));
        builder_.CreateAlignedStore(value, builder_.CreateGEP(word, to, position), llvm::Align(width));
      });
    });
  }

  llvm::Value* LoadSelector(const Step& step, llvm::Type* type) {
    BeginAccesses();
    return builder_.CreateLoad(type, AddressOf(step.selector));
  }

  // Whether the host wants loops to end. Only one thread asks, so that all of them get the same answer.
  llvm::Value* PollSignal() {
    llvm::Type* const word = builder_.getInt32Ty();
    const auto field = [&](int64_t offset) {
      llvm::Value* const signal = dialect_->Argument(static_cast<int>(function_.buffers.size()));
      return builder_.CreatePtrAdd(signal, builder_.getInt64(offset));
    };
    // As atomics of the whole system, these accesses pass the GPU's caches by.
    const auto load = [&](int64_t offset) {
      llvm::LoadInst* const value = builder_.CreateLoad(word, field(offset));
      value->setAtomic(llvm::AtomicOrdering::Monotonic);
      return value;
    };
    LlvmValues none;
    const auto ask = [&] {
      llvm::Value* const requests = load(offsetof(LoopSignal, requests));
      flow_.If(builder_.CreateIsNotNull(requests), none, [&] {
        llvm::Value* const stops =
            builder_.CreateAdd(load(offsetof(LoopSignal, stops)), builder_.getInt32(1));
        builder_.CreateStore(stops, field(offsetof(LoopSignal, stops)))
            ->setAtomic(llvm::AtomicOrdering::Monotonic);
      });
      return requests;
    };
    if (schedule_.threads == 1) return builder_.CreateIsNotNull(ask());
    llvm::Value* const verdict = dialect_->SharedArray(schedule_.verdict_offset, sizeof(int32_t));
    flow_.If(builder_.CreateIsNull(block_.thread), none, [&] { builder_.CreateStore(ask(), verdict); });
    dialect_->Barrier();
    return builder_.CreateIsNotNull(builder_.CreateLoad(word, verdict));
  }

  // Counts a trip of any loop. A stopped kernel leaves its loops but runs on, since later kernels may trust
  // the indices that it computes.
  llvm::Value* MayGoOn() {
    llvm::Value* const left =
        builder_.CreateSub(builder_.CreateLoad(builder_.getInt32Ty(), trips_to_poll_), builder_.getInt32(1));
    LlvmValues state = {left, builder_.getTrue()};
    flow_.If(builder_.CreateIsNull(left), state, [&] {
      llvm::Value* const stops = PollSignal();
      // The loops around a stopped one ask again at once.
      state = {
          builder_.CreateSelect(stops, builder_.getInt32(1), builder_.getInt32(schedule_.trips_per_poll)),
          builder_.CreateNot(stops)};
    });
    builder_.CreateStore(state[0], trips_to_poll_);
    return state[1];
  }

  // Every block of a loop or branch is entered, and left, with a barrier still owed.
  void EmitBlock(const Block& block) {
    for (const Step& step : block) EmitStep(step);
  }

  void EmitStep(const Step& step) {
    switch (step.kind) {
      case Step::Kind::kKernel:
        for (const Stage& stage : step.stages) {
          BeginAccesses();
          EmitStage(block_, schedule_.stages.at(&stage));
        }
        return;
      case Step::Kind::kCopy:
        BeginAccesses();
        return Copy(AddressOf(step.reads[0]), AddressOf(step.writes[0]), step.writes[0]);
      case Step::Kind::kWhile: {
        needs_barrier_ = true;
        const auto condition = [&] {
          EmitBlock(step.blocks[0]);
          llvm::Value* const again = builder_.CreateIsNotNull(LoadSelector(step, builder_.getInt8Ty()));
          return builder_.CreateAnd(again, MayGoOn());
        };
        return flow_.While(condition, [&] { EmitBlock(step.blocks[1]); });
      }
      case Step::Kind::kConditional:
        return flow_.Switch(LoadSelector(step, builder_.getInt32Ty()), static_cast<int>(step.blocks.size()),
                            [&](int i) { EmitBlock(step.blocks[i]); });
      case Step::Kind::kFunction: return EmitBlock(step.blocks[0]);
      default: LOG(FATAL) << "this kind of step is always a thunk";
    }
  }

  const Function& function_;
  const KernelSchedule& schedule_;
  llvm::IRBuilder<> builder_;
  ControlFlow flow_;
  const std::unique_ptr<Dialect> dialect_;
  BlockContext block_;
  absl::flat_hash_map<ArrayId, llvm::Value*> addresses_;
  llvm::Value* trips_to_poll_ = nullptr;  // The address of a count that every thread keeps alike.
  bool needs_barrier_ = false;
};

}  // namespace

void EmitKernel(Program& program, const Architecture& architecture, const Target& target,
                const Function& function, const KernelSchedule& schedule, llvm::Module& module) {
  KernelEmitter(program, architecture, target, function, schedule, module).Emit();
}

}  // namespace kiln::gpu
