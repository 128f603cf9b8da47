// The way from HLO to an artifact for a CPU.
#include <algorithm>
#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "llvm/IR/LLVMContext.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/raw_ostream.h"
#include "xla/backends/backend.h"
#include "xla/backends/cpu/array_layouts.h"
#include "xla/backends/cpu/function_emitter.h"
#include "xla/backends/cpu/object_cache.h"
#include "xla/backends/cpu/onednn_selection.h"
#include "xla/backends/cpu/overlap.h"
#include "xla/backends/cpu/serial_steps.h"
#include "xla/backends/cpu/stage_selection.h"
#include "xla/backends/cpu/thunk_builder.h"
#include "xla/base/status.h"
#include "xla/base/thread_pool.h"
#include "xla/buffers/copy_elision.h"
#include "xla/codegen/machine_code.h"
#include "xla/fusion/canonicalize_reductions.h"
#include "xla/fusion/lowering.h"
#include "xla/fusion/tile_fusion.h"
#include "xla/passes/pipeline.h"
#include "xla/runtime/proto_conversion.h"

namespace kiln::cpu {
namespace {

// A program that lacks only its machine code.
class Compilation {
 public:
  absl::Status Plan(Module& module, const Options& options) {
    KILN_ASSIGN_OR_RETURN(target_, HostTarget(options));
    KILN_ASSIGN_OR_RETURN(dumper_, Dumper::Create(options, module.name));
    KILN_RETURN_IF_ERROR(Optimize(module, options, dumper_));
    // A program compiled on one core may well run on more.
    const int threads = std::max(ThreadCount(), 2);
    KILN_RETURN_IF_ERROR(SelectOneDnn(module, options, target_, threads));
    KILN_RETURN_IF_ERROR(CanonicalizeReductions(module).status());
    KILN_ASSIGN_OR_RETURN(program_, Lower(module, options));
    // Before fusion, which must see the order that updating in place imposes.
    ElideCopies(program_);
    ChooseArrayLayouts(program_, target_);
    SelectStages(program_, target_);
    const Machine machine{threads, target_.l1_bytes, target_.l2_bytes,
                          [&](const Stage& stage) { return RateOf(stage, target_); }};
    FuseTiles(program_, machine, options);
    GatherSerialSteps(program_);
    if (options.cpu_enable_concurrency_optimized_scheduler) OverlapSteps(program_);
    KILN_ASSIGN_OR_RETURN(functions_, BuildThunks(program_, options, description_));
    DescribeInterface(module);
    return absl::OkStatus();
  }

  absl::StatusOr<std::string> List(Listing listing) {
    if (listing == Listing::kKernels) return KernelsText();
    if (listing == Listing::kThunks) return ThunksToText(description_);
    llvm::LLVMContext context;
    llvm::Module module("kiln", context);
    for (const Function& function : functions_) EmitFunction(program_, target_, function, module);
    if (listing == Listing::kAssembly) return EmitMachineCode(module, target_, CodeForm::kAssembly);
    std::string text;
    llvm::raw_string_ostream(text) << module;
    return text;
  }

  absl::StatusOr<Artifact> Finish(const Options& options) {
    if (dumper_.enabled()) KILN_RETURN_IF_ERROR(Dump());
    if (options.dump_hlo_as_proto) {
      KILN_RETURN_IF_ERROR(dumper_.Write("thunks.pb", [&] { return description_.SerializeAsString(); }));
    }
    // The longest first, so that the threads finish together.
    std::ranges::stable_sort(functions_, std::greater(),
                             [](const Function& each) { return each.text.size(); });
    std::vector<absl::StatusOr<std::string>> objects(functions_.size());
    const int64_t parts = std::clamp<int64_t>(options.cpu_parallel_codegen_split_count, 1, ThreadCount());
    std::atomic<size_t> next = 0;
    ParallelFor(std::min(parts, std::ssize(functions_)), [&](int64_t) {
      std::optional<llvm::LLVMContext> context;
      for (size_t i = next++; i < functions_.size(); i = next++) {
        objects[i] = ObjectOf(functions_[i], context);
      }
    });
    Artifact artifact{.program = std::move(description_), .constants = std::move(program_.constants)};
    for (absl::StatusOr<std::string>& object : objects) {
      KILN_ASSIGN_OR_RETURN(artifact.objects.emplace_back(), std::move(object));
    }
    return artifact;
  }

 private:
  absl::StatusOr<std::string> ObjectOf(const Function& function, std::optional<llvm::LLVMContext>& context) {
    if (std::optional<std::string> object = FindObject(target_, function.text)) return *std::move(object);
    llvm::Module module("kiln", context ? *context : context.emplace());
    {
      const absl::MutexLock lock(graph_mutex_);
      EmitFunction(program_, target_, function, module);
    }
    KILN_ASSIGN_OR_RETURN(std::string object, EmitMachineCode(module, target_, CodeForm::kObject));
    KeepObject(target_, function.text, object);
    return object;
  }

  void DescribeInterface(const Module& module) {
    description_.set_name(module.name);
    for (const Instruction* parameter : module.entry->parameters) {
      *description_.add_parameters() = ToProto(parameter->shape());
    }
    for (const Value result : module.entry->results) *description_.add_results() = ToProto(result.shape());
    for (const Donation& donation : program_.aliases) {
      proto::Alias& alias = *description_.add_aliases();
      alias.set_parameter(static_cast<int>(donation.parameter));
      alias.set_result(static_cast<int>(donation.result));
    }
    for (const std::string& kind : module.result_memory_kinds) description_.add_result_memory_kinds(kind);
    for (const std::string& feature : target_.features) description_.add_cpu_features(feature);
  }

  std::string KernelsText() const {
    std::string text;
    for (const Function& function : functions_) {
      absl::StrAppend(&text, "// ", function.symbol, "\n", function.text, "\n");
    }
    return text;
  }

  absl::Status Dump() {
    for (const auto& [listing, label] :
         {std::pair(Listing::kKernels, "kernels.txt"), std::pair(Listing::kThunks, "thunks.txt"),
          std::pair(Listing::kLlvm, "ll"), std::pair(Listing::kAssembly, "s")}) {
      KILN_ASSIGN_OR_RETURN(const std::string text, List(listing));
      KILN_RETURN_IF_ERROR(dumper_.Write(label, [&] { return text; }));
    }
    return absl::OkStatus();
  }

  Target target_;
  Dumper dumper_;
  Program program_;
  proto::Program description_;
  std::vector<Function> functions_;
  absl::Mutex graph_mutex_;
};

class CpuBackend final : public Backend {
 public:
  absl::StatusOr<Artifact> Compile(Module& module, const Options& options) const override {
    Compilation compilation;
    KILN_RETURN_IF_ERROR(compilation.Plan(module, options));
    return compilation.Finish(options);
  }

  absl::StatusOr<std::string> List(Module& module, const Options& options, Listing listing) const override {
    Compilation compilation;
    KILN_RETURN_IF_ERROR(compilation.Plan(module, options));
    return compilation.List(listing);
  }
};

const bool kRegistered = RegisterBackend("cpu", std::make_unique<CpuBackend>());

}  // namespace
}  // namespace kiln::cpu
