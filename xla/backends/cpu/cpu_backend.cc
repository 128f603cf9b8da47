// The way from HLO to an artifact for a CPU.
#include <algorithm>
#include <memory>
#include <string>
#include <utility>

#include "xla/backends/cpu/array_layouts.h"
#include "xla/backends/cpu/function_emitter.h"
#include "xla/backends/cpu/onednn_selection.h"
#include "xla/backends/cpu/overlap.h"
#include "xla/backends/cpu/serial_steps.h"
#include "xla/backends/cpu/stage_selection.h"
#include "xla/backends/cpu/weight_folding.h"
#include "xla/backends/cpu/weight_packing.h"
#include "xla/backends/cpu/winograd_selection.h"
#include "xla/backends/custom/custom_kernels.h"
#include "xla/backends/custom/product_tiles.h"
#include "xla/backends/kernel_compilation.h"
#include "xla/base/status.h"
#include "xla/base/thread_pool.h"
#include "xla/buffers/copy_elision.h"
#include "xla/fusion/canonicalize_reductions.h"
#include "xla/fusion/lowering.h"
#include "xla/fusion/tile_fusion.h"
#include "xla/passes/pipeline.h"
#include "xla/passes/registry.h"
#include "xla/runtime/kernel_abi.h"

namespace kiln::cpu {
namespace {

bool SumsProducts(const Stage& stage) {
  return stage.combiner.Is(Opcode::kAdd) && stage.stores[0].value->Is(Opcode::kMultiply);
}

// These two come here, and not in CpuPasses, since they run the runtime's code.
TargetPasses Passes() {
  TargetPasses passes = CpuPasses();
  passes.selections.push_back(Optimization("fold-weights", FoldWeights));
  passes.selections.push_back(Optimization("winograd", SelectWinograd));
  return passes;
}

class CpuCompilation final : public KernelCompilation {
 public:
  CpuCompilation(const Options& options, Destination destination)
      : KernelCompilation(options), destination_(std::move(destination)) {}

 private:
  absl::Status Schedule(Module& module) override {
    KILN_ASSIGN_OR_RETURN(target_, CpuTarget(destination_.target, options_));
    KILN_RETURN_IF_ERROR(Optimize(module, options_, dumper_, Passes()));
    // A program compiled on one core may well run on more.
    const int threads = std::max(ThreadCount(), 2);
    if (!destination_.is_standalone && target_.element_features.x86) {
      KILN_RETURN_IF_ERROR(SelectOneDnn(module, options_, target_, threads));
    }
    KILN_RETURN_IF_ERROR(ResolveCustomKernels(module, options_, destination_));
    KILN_RETURN_IF_ERROR(CanonicalizeReductions(module).status());
    KILN_ASSIGN_OR_RETURN(program_, Lower(module, options_));
    // Before fusion, which must see the order that updating in place imposes.
    ElideCopies(program_);
    ChooseArrayLayouts(program_, target_);
    SelectStages(program_, target_);
    PackWeights(program_, target_);
    TunedChoices choices(options_, destination_.target);
    const Machine machine{threads, target_.l1_bytes, target_.l2_bytes,
                          [&](const Stage& stage) { return RateOf(stage, target_); },
                          [&](auto stages, auto axes, Dimensions& sizes) {
                            TuneProductTiles(stages, axes, threads, choices, sizes);
                          }};
    FuseTiles(program_, machine, options_);
    KILN_RETURN_IF_ERROR(choices.status());
    GatherSerialSteps(program_);
    if (options_.cpu_enable_concurrency_optimized_scheduler) OverlapSteps(program_);
    description_.set_keeps_subnormals(!options_.cpu_ftz);
    for (const std::string& feature : target_.features) description_.add_cpu_features(feature);
    return absl::OkStatus();
  }

  int64_t buffer_alignment() const override { return kBufferAlignment; }

  void DescribeCall(const Function& function, proto::Thunk& thunk) override {
    const Step& step = *function.step;
    proto::KernelThunk& kernel = *thunk.mutable_kernel();
    kernel.set_symbol(function.symbol);
    kernel.set_tasks(Product(step.tile_counts));
    kernel.set_single_threaded(!options_.cpu_multi_thread_eigen &&
                               std::ranges::any_of(step.stages, SumsProducts));
    kernel.set_scratch_size(ScratchSize(program_, step));
  }

  absl::Status AmendLibraryCall(proto::Thunk& thunk) override {
    if (thunk.has_fft()) thunk.mutable_fft()->set_single_threaded(!options_.cpu_multi_thread_eigen);
    if (thunk.custom_call().target() != kOneDnnTarget) return absl::OkStatus();
    const std::string configuration = thunk.custom_call().opaque();
    KILN_REQUIRE(thunk.mutable_onednn()->ParseFromString(configuration), "the configuration of a call to ",
                 kOneDnnTarget, " is malformed");
    return absl::OkStatus();
  }

  void Emit(const Function& function, llvm::Module& module) override {
    EmitFunction(program_, target_, function, module);
  }

  const Destination destination_;
};

class CpuBackend final : public Backend {
 public:
  bool Serves(std::string_view target) const override {
    return std::ranges::count(kCpuTargetNames, target) > 0;
  }
  std::string_view DescribeTargets() const override { return "host, x86-64-v3, x86-64-v4, aarch64"; }

  absl::StatusOr<std::unique_ptr<Compilation>> Plan(Module& module, const Options& options,
                                                    const Destination& destination) const override {
    auto compilation = std::make_unique<CpuCompilation>(options, destination);
    KILN_RETURN_IF_ERROR(compilation->Plan(module));
    return compilation;
  }
};

const bool kRegistered = RegisterBackend(std::make_unique<CpuBackend>()) &&
                         RegisterBackendOptimizations({"fold-weights", "winograd"});

}  // namespace
}  // namespace kiln::cpu
