#include "xla/passes/pipeline.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/strings/str_join.h"
#include "xla/base/spelling.h"
#include "xla/base/status.h"
#include "xla/passes/canonicalize_collectives.h"
#include "xla/passes/canonicalize_convolutions.h"
#include "xla/passes/combine_collectives.h"
#include "xla/passes/contract_multiply_add.h"
#include "xla/passes/eliminate_common_subexpressions.h"
#include "xla/passes/eliminate_dead_code.h"
#include "xla/passes/expand_bitcasts.h"
#include "xla/passes/expand_complex_products.h"
#include "xla/passes/expand_custom_call_layouts.h"
#include "xla/passes/expand_random_bits.h"
#include "xla/passes/expand_select_and_scatter.h"
#include "xla/passes/expand_sort.h"
#include "xla/passes/expand_triangular.h"
#include "xla/passes/fold_fft_transposes.h"
#include "xla/passes/fold_transposes.h"
#include "xla/passes/hoist_loop_invariants.h"
#include "xla/passes/inline_calls.h"
#include "xla/passes/inline_lapack.h"
#include "xla/passes/merge_collective_sums.h"
#include "xla/passes/privatize_scatters.h"
#include "xla/passes/recognize_scans.h"
#include "xla/passes/registry.h"
#include "xla/passes/relax_float_rules.h"
#include "xla/passes/remove_empty_arrays.h"
#include "xla/passes/scatter_reductions.h"
#include "xla/passes/simplify.h"
#include "xla/passes/simplify_control_flow.h"
#include "xla/passes/sink_accumulated_products.h"
#include "xla/passes/split_gram_matrices.h"
#include "xla/passes/unroll_loops.h"
#include "xla/passes/widen_scatters.h"
#include "xla/spmd/partition.h"

namespace kiln {
namespace {

// Most programs settle in two rounds; each level of nested loops can take one more.
constexpr int kMostRounds = 6;

// A weight's gradient is then made in the order in which it is scattered.
absl::StatusOr<bool> FoldTransposesIfDivided(Module& module) {
  return module.partition_count > 1 ? FoldTransposes(module) : false;
}

std::vector<Pass> Pipeline(const TargetPasses& target) {
  return {
      // First, so that every region has one owner and later passes may rewrite it in place.
      Lowering("inline-calls", InlineCalls),
      RegisteredPasses(PassPhase::kBeforeSimplifying),
      Lowering("remove-empty-arrays", RemoveEmptyArrays),

      // What these three make is easier to divide. After partitioning, the program is that of one device.
      Optimization("recognize-scans", RecognizeScans),
      Lowering("expand-random-bits", ExpandRandomBits),
      Optimization("fold-divided-transposes", FoldTransposesIfDivided),
      Lowering("partition", Partition),

      // Expansions of what backends do not implement. They come early, so that their output is simplified.
      Lowering("canonicalize-collectives", CanonicalizeCollectives),
      InOrder(target.expansions),  // These may read layouts, and make what the passes below expand.
      Lowering("expand-custom-call-layouts", ExpandCustomCallLayouts),
      Lowering("expand-triangular", ExpandTriangular),
      Lowering("expand-select-and-scatter", ExpandSelectAndScatter),
      Lowering("widen-scatters", WidenScatters),
      Lowering("expand-sort", ExpandSort),
      Lowering("expand-bitcasts", ExpandBitcasts),
      Lowering("expand-complex-products", ExpandComplexProducts),
      Lowering("canonicalize-convolutions", CanonicalizeConvolutions),
      Lowering("remove-empty-arrays", RemoveEmptyArrays),  // Expansions can make new ones.

      // Before the simplifier moves JAX's transposes apart.
      Optimization("fold-fft-transposes", FoldFftTransposes),
      UntilStable(
          kMostRounds,
          {
              Optimization("simplify", Simplify),
              Optimization("relax-float-rules", RelaxFloatRules),
              Optimization("cse", EliminateCommonSubexpressions),
              Optimization("dce", EliminateDeadCode),  // The passes below count uses and measure loop bodies.
              Optimization("merge-collective-sums", MergeCollectiveSums),
              Optimization("scatter-reductions", ScatterReductions),
              Optimization("fold-transposes", FoldTransposes),  // Before hoisting, which would store them.
              Optimization("unroll-loops", UnrollLoops),
              Optimization("simplify-control-flow", SimplifyControlFlow),
              Optimization("hoist-loop-invariants", HoistLoopInvariants),
              Optimization("sink-accumulated-products", SinkAccumulatedProducts),
          }),

      RegisteredPasses(PassPhase::kAfterSimplifying),
      InOrder(target.selections),

      // Last, since it needs final use counts and hides products from the simplifier.
      Optimization("contract-multiply-add", ContractMultiplyAdd),
      Optimization("dce", EliminateDeadCode),
      Optimization("combine-collectives", CombineCollectives),  // Only those that are used.
  };
}

void Collect(const std::vector<Pass>& pipeline, std::map<std::string_view, Pass>& passes) {
  for (const Pass& pass : pipeline) {
    if (!pass.name.empty()) passes.emplace(pass.name, pass);
    Collect(pass.group, passes);
  }
}

std::map<std::string_view, Pass> PassesByName() {
  std::map<std::string_view, Pass> passes;
  Collect(Pipeline(CpuPasses()), passes);
  return passes;
}

// A name that is nothing like one of Kiln's passes may be one of XLA's, and is ignored.
absl::Status CheckSpelling(std::string_view flag, std::string_view list) {
  if (list.empty()) return absl::OkStatus();
  std::vector<std::string_view> known = PassNames();
  std::ranges::copy(BackendOptimizations(), std::back_inserter(known));
  for (const std::string_view name : SplitPassNames(list)) {
    const std::optional<std::string_view> nearest = NearestName(name, known);
    if (nearest && nearest != name) {
      return InvalidArgument("--", flag, ": no pass is named '", name, "'", Suggestion(name, known));
    }
  }
  return absl::OkStatus();
}

}  // namespace

TargetPasses CpuPasses() {
  return {.expansions = {Optimization("inline-lapack", InlineLapack)},
          .selections = {Optimization("privatize-scatters", PrivatizeScatters),
                         Optimization("split-gram-matrices", SplitGramMatrices)}};
}

absl::Status Optimize(Module& module, const Options& options) {
  KILN_ASSIGN_OR_RETURN(const Dumper dumper, Dumper::Create(options, module.name));
  return Optimize(module, options, dumper, CpuPasses());
}

absl::Status Optimize(Module& module, const Options& options, const Dumper& dumper,
                      const TargetPasses& target) {
  KILN_RETURN_IF_ERROR(CheckSpelling("xla_disable_hlo_passes", options.disable_hlo_passes));
  KILN_RETURN_IF_ERROR(CheckSpelling("xla_enable_hlo_passes_only", options.enable_hlo_passes_only));
  return RunPipeline(Pipeline(target), module, options, dumper);
}

std::vector<std::string_view> PassNames() {
  std::vector<std::string_view> names;
  for (const auto& [name, pass] : PassesByName()) names.push_back(name);
  return names;
}

absl::StatusOr<std::vector<Pass>> PassesNamed(std::string_view names) {
  const std::map<std::string_view, Pass> known = PassesByName();
  std::vector<Pass> pipeline;
  for (std::string_view name : SplitPassNames(names)) {
    const auto found = known.find(name);
    if (found == known.end()) {
      return InvalidArgument("no pass is named \"", name, "\"; the passes are ",
                             absl::StrJoin(PassNames(), ", "));
    }
    pipeline.push_back(found->second);
  }
  return pipeline;
}

}  // namespace kiln
