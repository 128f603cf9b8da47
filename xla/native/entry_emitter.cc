#include "xla/native/entry_emitter.h"

#include <algorithm>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_join.h"
#include "llvm/IR/Module.h"
#include "xla/base/status.h"
#include "xla/codegen/control_flow.h"
#include "xla/codegen/machine_code.h"
#include "xla/native/routine_steps.h"
#include "xla/native/support/abi.h"
#include "xla/runtime/builtin/builtin_call.h"
#include "xla/runtime/builtin/steps.h"
#include "xla/runtime/proto_conversion.h"

namespace kiln::native {
namespace {

using Thunks = google::protobuf::RepeatedPtrField<proto::Thunk>;
using Builder = llvm::IRBuilder<>;

class EntryEmitter {
 public:
  EntryEmitter(const Artifact& artifact, llvm::Module& module)
      : program_(artifact.program),
        module_(module),
        builder_(module.getContext()),
        preparation_(module.getContext()),
        flow_(&builder_),
        has_products_(std::ranges::any_of(artifact.objects, [](const std::string& object) {
          return object.find("kiln_product") != std::string::npos;
        })) {}

  absl::Status Emit() {
    EmitRun();
    Begin(preparation_, "kiln_prepare", builder_.getVoidTy(), 0);
    entry_ = Begin(builder_, "kiln_entry", builder_.getInt8Ty(), 2);
    arguments_ = builder_.CreateAlloca(builder_.getPtrTy(), builder_.getInt32(1));
    out_of_memory_ = flow_.NewBlock();
    Builder(out_of_memory_).CreateRet(builder_.getInt8(false));

    for (const proto::Alias& alias : program_.aliases()) {
      KILN_ASSIGN_OR_RETURN(const Shape shape, FromProto(program_.results(alias.result())));
      Copy(Passed(alias.parameter()), Passed(program_.parameters_size() + alias.result()), shape.byte_size());
    }
    EmitThunks(program_.thunks());
    builder_.CreateRet(builder_.getInt8(true));
    preparation_.CreateRetVoid();

    model_.arena_size = program_.arena_size();
    model_.keeps_subnormals = program_.keeps_subnormals();
    absl::StrJoin(program_.cpu_features(), std::string(1, '\0'))
        .copy(model_.cpu_features, sizeof model_.cpu_features - 2);
    llvm::GlobalVariable* const model = Data(BytesOfStruct(model_), /*is_constant=*/true);
    model->setName("kiln_model");
    model->setLinkage(llvm::GlobalValue::ExternalLinkage);
    return status_;
  }

 private:
  // Defines a function of pointers, and has `builder` write it.
  llvm::Function* Begin(Builder& builder, std::string_view name, llvm::Type* result, int pointer_count) {
    const std::vector<llvm::Type*> parameters(pointer_count, builder.getPtrTy());
    llvm::Function* const function =
        llvm::Function::Create(llvm::FunctionType::get(result, parameters, false),
                               llvm::GlobalValue::ExternalLinkage, name, module_);
    builder.SetInsertPoint(llvm::BasicBlock::Create(module_.getContext(), "", function));
    return function;
  }

  // Of something that another object defines.
  llvm::Value* Symbol(std::string_view name) {
    llvm::GlobalVariable* const symbol = module_.getOrInsertGlobal(name, builder_.getInt8Ty());
    symbol->setVisibility(llvm::GlobalValue::HiddenVisibility);
    return symbol;
  }

  llvm::Value* Call(Builder& builder, llvm::Type* result, std::string_view name,
                    llvm::ArrayRef<llvm::Value*> arguments) {
    std::vector<llvm::Type*> types;
    for (const llvm::Value* argument : arguments) types.push_back(argument->getType());
    return builder.CreateCall(llvm::FunctionType::get(result, types, false), Symbol(name), arguments);
  }

  void Call(Builder& builder, std::string_view name, llvm::ArrayRef<llvm::Value*> arguments) {
    Call(builder, builder.getVoidTy(), name, arguments);
  }

  void CallOrFail(std::string_view name, llvm::ArrayRef<llvm::Value*> arguments) {
    llvm::BasicBlock* const next = flow_.NewBlock();
    builder_.CreateCondBr(Call(builder_, builder_.getInt1Ty(), name, arguments), next, out_of_memory_);
    builder_.SetInsertPoint(next);
  }

  llvm::GlobalVariable* Data(std::string_view bytes, bool is_constant) {
    llvm::Constant* const contents =
        llvm::ConstantDataArray::getString(module_.getContext(), bytes, /*AddNull=*/false);
    auto* const data = new llvm::GlobalVariable(module_, contents->getType(), is_constant,
                                                llvm::GlobalValue::PrivateLinkage, contents);
    data->setAlignment(llvm::Align(8));
    return data;
  }

  llvm::Value* Integer(int64_t value) { return builder_.getInt64(value); }
  llvm::Value* Slot(llvm::Value* table, int64_t position) {
    return builder_.CreateConstGEP1_64(builder_.getPtrTy(), table, position);
  }
  llvm::Value* Load(llvm::Value* slot) { return builder_.CreateLoad(builder_.getPtrTy(), slot); }

  void EmitRun() {
    const int count = program_.parameters_size() + program_.results_size();
    llvm::Function* const run = Begin(builder_, kRunSymbol, builder_.getInt32Ty(), count + 1);
    llvm::Value* const buffers = builder_.CreateAlloca(builder_.getPtrTy(), builder_.getInt32(count));
    for (int i = 0; i < count; ++i) builder_.CreateStore(run->getArg(i), Slot(buffers, i));
    builder_.CreateRet(
        Call(builder_, builder_.getInt32Ty(), "kiln_run_buffers", {buffers, run->getArg(count)}));
  }

  llvm::Value* Passed(int position) { return Load(Slot(entry_->getArg(0), position)); }

  llvm::Value* AddressOf(int number) {
    if (const auto moved = places_.find(number); moved != places_.end()) return Load(moved->second);
    const proto::Buffer& buffer = program_.buffers(number);
    if (buffer.has_parameter()) return Passed(buffer.parameter());
    if (buffer.has_result()) return Passed(program_.parameters_size() + buffer.result());
    if (buffer.has_constant()) return Symbol(ConstantSymbol(buffer.constant()));
    return builder_.CreatePtrAdd(entry_->getArg(1), Integer(buffer.arena_offset()));
  }

  // The table of the thunk's inputs and outputs, which all thunks share.
  llvm::Value* Arguments(const proto::Thunk& thunk) {
    int count = 0;
    for (const auto* buffers : {&thunk.inputs(), &thunk.outputs()}) {
      for (const int buffer : *buffers) builder_.CreateStore(AddressOf(buffer), Slot(arguments_, count++));
    }
    most_arguments_ = std::max(most_arguments_, count);
    arguments_->setOperand(0, builder_.getInt32(most_arguments_));
    return arguments_;
  }

  void Copy(llvm::Value* from, llvm::Value* to, int64_t size) {
    model_.uses_threads |= size > kBytesPerCopyTask;
    Call(builder_, "kiln_copy", {from, to, Integer(size)});
  }

  void EmitThunks(const Thunks& thunks) {
    for (const proto::Thunk& thunk : thunks) {
      switch (thunk.kind_case()) {
        case proto::Thunk::kKernel: EmitKernel(thunk); break;
        case proto::Thunk::kCopy:
          Copy(AddressOf(thunk.inputs(0)), AddressOf(thunk.outputs(0)),
               program_.buffers(thunk.inputs(0)).size());
          break;
        case proto::Thunk::kSwap: EmitSwap(places_.at(thunk.outputs(0)), places_.at(thunk.outputs(1))); break;
        case proto::Thunk::kLoop: EmitLoop(thunk); break;
        case proto::Thunk::kConditional:
          flow_.Switch(builder_.CreateLoad(builder_.getInt32Ty(), AddressOf(thunk.inputs(0))),
                       thunk.conditional().branches_size(),
                       [&](int branch) { EmitThunks(thunk.conditional().branches(branch).thunks()); });
          break;
        case proto::Thunk::kConcurrent:
          for (const proto::ThunkList& lane : thunk.concurrent().lanes()) EmitThunks(lane.thunks());
          break;
        default:
          if (thunk.custom_call().target() != "dce_sink") EmitRoutine(thunk);
      }
    }
  }

  void EmitKernel(const proto::Thunk& thunk) {
    const proto::KernelThunk& kernel = thunk.kernel();
    const bool threaded = kernel.tasks() > 1 && !kernel.single_threaded();
    model_.uses_threads |= threaded;
    if (has_products_ || kernel.scratch_size() > 0) {
      Call(preparation_, has_products_ ? "kiln_reserve_with_product" : "kiln_reserve",
           {Integer(kernel.scratch_size()), Integer(threaded ? kernel.scratch_size() : 0)});
    }
    CallOrFail("kiln_run_tasks", {Symbol(kernel.symbol()), Arguments(thunk), Integer(kernel.tasks()),
                                  Integer(kernel.scratch_size()), Integer(threaded)});
  }

  void EmitRoutine(const proto::Thunk& thunk) {
    const absl::StatusOr<RoutineStep> step = RoutineStepOf(thunk);
    if (!step.ok()) {
      const std::string_view lead = thunk.origin().empty() ? "" : "\n  in ";
      return status_.Update(
          {step.status().code(), absl::StrCat(step.status().message(), lead, thunk.origin())});
    }
    llvm::Value*& description = descriptions_[absl::StrCat(step->symbol, step->description)];
    if (description == nullptr) {
      description = Data(step->description, /*is_constant=*/step->preparation.empty());
      Call(preparation_, "kiln_reserve", {Integer(step->caller_scratch), Integer(step->worker_scratch)});
      if (!step->preparation.empty()) Call(preparation_, step->preparation, {description});
    }
    model_.uses_threads = true;
    CallOrFail(step->symbol, {description, Arguments(thunk)});
  }

  void EmitSwap(llvm::Value* first, llvm::Value* second) {
    llvm::Value* const address = Load(first);
    builder_.CreateStore(Load(second), first);
    builder_.CreateStore(address, second);
  }

  // Inside the loop, the buffers that it swaps have their addresses in a table.
  void EmitLoop(const proto::Thunk& thunk) {
    const auto new_table = [&] {
      return Builder(arguments_).CreateAlloca(builder_.getPtrTy(), builder_.getInt32(thunk.outputs_size()));
    };
    llvm::Value *const homes = new_table(), *const places = new_table();
    const absl::flat_hash_map<int, llvm::Value*> outer_places = places_;
    std::vector<int64_t> sizes;
    for (int i = 0; i < thunk.outputs_size(); ++i) {
      llvm::Value* const home = AddressOf(thunk.outputs(i));
      builder_.CreateStore(home, Slot(homes, i));
      builder_.CreateStore(home, places_[thunk.outputs(i)] = Slot(places, i));
      sizes.push_back(program_.buffers(thunk.outputs(i)).size());
      model_.uses_threads |= sizes.back() > kBytesPerCopyTask;
    }
    const auto condition = [&] {
      EmitThunks(thunk.loop().condition());
      return builder_.CreateIsNotNull(builder_.CreateLoad(builder_.getInt8Ty(), AddressOf(thunk.inputs(0))));
    };
    flow_.While(condition, [&] { EmitThunks(thunk.loop().body()); });
    places_ = outer_places;
    if (thunk.loop().swapped_results() == 0) return;
    const std::string_view size_bytes(reinterpret_cast<const char*>(sizes.data()),
                                      sizes.size() * sizeof(int64_t));
    Call(builder_, "kiln_bring_home",
         {Integer(thunk.loop().swapped_results()), places, homes, Data(size_bytes, /*is_constant=*/true)});
  }

  const proto::Program& program_;
  llvm::Module& module_;
  Builder builder_, preparation_;
  ControlFlow flow_;
  const bool has_products_;

  llvm::Function* entry_ = nullptr;
  llvm::BasicBlock* out_of_memory_ = nullptr;
  llvm::AllocaInst* arguments_ = nullptr;
  int most_arguments_ = 1;
  absl::flat_hash_map<int, llvm::Value*> places_;  // Where a swapped buffer's address is kept.
  absl::flat_hash_map<std::string, llvm::Value*> descriptions_;
  Model model_ = {};
  absl::Status status_;
};

}  // namespace

std::string ConstantSymbol(int number) { return absl::StrCat("kiln_constant_", number); }

absl::StatusOr<std::string> EmitEntry(const Artifact& artifact, Target target) {
  llvm::LLVMContext context;
  llvm::Module module("entry", context);
  KILN_RETURN_IF_ERROR(EntryEmitter(artifact, module).Emit());
  // It only passes addresses, and optimising would take more than linear time.
  target.optimizes = false;
  return EmitMachineCode(module, target, CodeForm::kObject);
}

}  // namespace kiln::native
