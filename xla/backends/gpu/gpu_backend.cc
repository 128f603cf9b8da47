// The way from HLO to an artifact for a GPU.
#include <memory>
#include <string>
#include <utility>

#include "llvm/IR/Module.h"
#include "xla/backends/custom/custom_kernels.h"
#include "xla/backends/gpu/argument_limit.h"
#include "xla/backends/gpu/attention/fusion.h"
#include "xla/backends/gpu/attention/paged.h"
#include "xla/backends/gpu/kernel_emitter.h"
#include "xla/backends/gpu/libraries/library_passes.h"
#include "xla/backends/gpu/lone_stages.h"
#include "xla/backends/gpu/merge_sort.h"
#include "xla/backends/gpu/module_image.h"
#include "xla/backends/gpu/tile_model.h"
#include "xla/backends/kernel_compilation.h"
#include "xla/base/status.h"
#include "xla/buffers/copy_elision.h"
#include "xla/fusion/canonicalize_reductions.h"
#include "xla/fusion/lowering.h"
#include "xla/passes/registry.h"

namespace kiln::gpu {
namespace {

constexpr int64_t kLibraryAlignment = 256;

class GpuCompilation final : public KernelCompilation {
 public:
  GpuCompilation(const Options& options, const Destination& destination)
      : KernelCompilation(options),
        destination_(destination),
        architecture_(*Architecture::Named(destination.target)) {}

 private:
  absl::Status Schedule(Module& module) override {
    KILN_ASSIGN_OR_RETURN(target_, architecture_.CodeTarget());
    KILN_RETURN_IF_ERROR(Optimize(module, options_, dumper_, Passes()));
    KILN_RETURN_IF_ERROR(ResolveCustomKernels(module, options_, destination_));
    KILN_RETURN_IF_ERROR(ExpandPagedAttention(module, warp_kernels_));
    KILN_RETURN_IF_ERROR(CanonicalizeReductions(module).status());
    KILN_ASSIGN_OR_RETURN(program_, Lower(module, options_));
    // Before fusion, which must see the order that updating in place imposes.
    ElideCopies(program_);
    ExpandSorts(program_);
    if (IsEnabled("gather-into-blocks", options_)) GatherIntoBlocks(program_);
    FuseIntoBlocks(program_, options_);
    TileTransposes(program_);
    SplitLongScans(program_);
    LimitArguments(program_);  // Last, since the steps above add arrays to kernels.
    DescribeSettings();
    return absl::OkStatus();
  }

  TargetPasses Passes() {
    TargetPasses passes = LibraryPasses(destination_);
    const auto fuse_attention = [this](Module& module, const Options& options) -> absl::StatusOr<bool> {
      return FuseAttention(module, options, warp_kernels_);
    };
    // Before its products go to a library.
    passes.selections.insert(passes.selections.begin(), Optimization("fuse-attention", fuse_attention));
    return passes;
  }

  void DescribeSettings() {
    description_.set_target(architecture_.name);
    const int64_t smallest_graph = std::clamp<int64_t>(options_.gpu_graph_min_graph_size, 1, INT32_MAX);
    description_.mutable_gpu()->set_smallest_graph(
        options_.gpu_enable_command_buffer.empty() ? 0 : smallest_graph);
    description_.mutable_gpu()->set_times_algorithms(options_.gpu_autotune_level > 0 &&
                                                     !options_.gpu_deterministic_ops);
  }

  int64_t buffer_alignment() const override { return kLibraryAlignment; }

  std::string TextOfGeneratedCall(const Step& step) const override {
    const WarpKernel* const kernel = warp_kernels_.Find(step);
    return kernel ? kernel->text : "";
  }

  void DescribeCall(const Function& function, proto::Thunk& thunk) override {
    const WarpKernel* const kernel = warp_kernels_.Find(*function.step);
    if (function.number == std::ssize(schedules_)) {
      schedules_.push_back(
          kernel ? KernelSchedule{.threads = kernel->threads,
                                  .blocks_per_tile = kernel->blocks,
                                  .shared_bytes = kernel->shared_bytes}
                 : ScheduleKernel(function, program_, architecture_, options_.gpu_deterministic_ops));
    }
    const KernelSchedule& schedule = schedules_[function.number];
    proto::LaunchThunk& launch = *thunk.mutable_launch();
    launch.set_symbol(function.symbol);
    launch.set_object(function.number);
    launch.set_blocks(Product(function.step->tile_counts) * schedule.blocks_per_tile);
    launch.set_threads(schedule.threads);
    launch.set_shared_bytes(static_cast<int32_t>(schedule.shared_bytes));
    launch.set_has_loop(schedule.has_loop());
    if (kernel) thunk.set_flops(kernel->flops);
  }

  void Emit(const Function& function, llvm::Module& module) override {
    if (warp_kernels_.Find(*function.step)) {
      warp_kernels_.Emit(function, target_, module);
    } else {
      EmitKernel(program_, architecture_, target_, function, schedules_[function.number], module);
    }
    if (options_.gpu_ftz) {
      module.getFunction(function.symbol)->addFnAttr("denormal-fp-math-f32", "preserve-sign,preserve-sign");
    }
  }

  absl::StatusOr<std::string> MakeObject(llvm::Module& module) const override {
    return MakeModuleImage(module, architecture_, target_, options_);
  }

  std::string KeyOf(const Function& function) const override {
    return absl::StrCat(function.text, architecture_.name, " ", schedules_[function.number].shared_bytes, " ",
                        options_.gpu_ftz, options_.gpu_deterministic_ops, options_.gpu_cuda_data_dir);
  }

  const Destination destination_;
  const Architecture architecture_;
  WarpKernels warp_kernels_{architecture_};
  std::vector<KernelSchedule> schedules_;  // By function.
};

class GpuBackend final : public Backend {
 public:
  bool Serves(std::string_view target) const override { return Architecture::Named(target).has_value(); }
  std::string_view DescribeTargets() const override {
    return "sm_80 to sm_90a and later, gfx90a, gfx942, gfx950, emulator, emulator64";
  }

  absl::StatusOr<std::unique_ptr<Compilation>> Plan(Module& module, const Options& options,
                                                    const Destination& destination) const override {
    auto compilation = std::make_unique<GpuCompilation>(options, destination);
    KILN_RETURN_IF_ERROR(compilation->Plan(module));
    return compilation;
  }
};

const bool kRegistered =
    RegisterBackend(std::make_unique<GpuBackend>()) &&
    RegisterBackendOptimizations({"select-complex-products", "select-transposed-convolutions",
                                  "fuse-attention", "move-fp8-scales", "select-products",
                                  "select-convolutions", "gather-into-blocks"});

}  // namespace
}  // namespace kiln::gpu
