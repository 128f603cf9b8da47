#include "xla/passes/pass_manager.h"

#include <ctime>
#include <string>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "xla/base/status.h"
#include "xla/hlo/text.h"
#include "xla/hlo/verifier.h"

namespace kiln {
namespace {

bool Lists(std::string_view names, std::string_view name) {
  return absl::c_linear_search(SplitPassNames(names), name);
}

class PipelineRun {
 public:
  PipelineRun(Module& module, const Options& options, const Dumper& dumper)
      : module_(module), options_(options), dumper_(dumper) {}

  absl::Status Run(absl::Span<const Pass> pipeline) {
    KILN_RETURN_IF_ERROR(Dump("before_optimizations"));
    for (const Pass& pass : pipeline) KILN_RETURN_IF_ERROR(RunEntry(pass).status());
    KILN_RETURN_IF_ERROR(Dump("after_optimizations"));
    KILN_RETURN_IF_ERROR(dumper_.Write("pass_times.txt", [&] { return times_; }));
    return VerifyAfter("the pipeline");
  }

 private:
  absl::StatusOr<bool> RunEntry(const Pass& pass) {
    if (pass.rounds > 0) return RunGroup(pass);
    return pass.required || IsEnabled(pass.name, options_) ? RunPass(pass) : false;
  }

  // Stops in mid-round, once every member has seen the module as it now stands.
  absl::StatusOr<bool> RunGroup(const Pass& pass) {
    const size_t size = pass.group.size();
    bool any_changed = false;
    for (size_t step = 0, quiet = 0; quiet < size && step < size * pass.rounds; ++step) {
      KILN_ASSIGN_OR_RETURN(const bool changed, RunEntry(pass.group[step % size]));
      quiet = changed ? 0 : quiet + 1;
      any_changed |= changed;
    }
    return any_changed;
  }

  absl::StatusOr<bool> RunPass(const Pass& pass) {
    const double start = Milliseconds();
    KILN_ASSIGN_OR_RETURN(const bool changed, pass.function.index() == 0
                                                  ? std::get<0>(pass.function)(module_)
                                                  : std::get<1>(pass.function)(module_, options_));
    const int step = step_count_++;
    if (dumper_.enabled()) {
      absl::StrAppendFormat(&times_, "%04d %9.3f ms  %s%s\n", step, Milliseconds() - start, pass.name,
                            changed ? "" : " (no change)");
    }
    if (changed && dumper_.WantsPass(pass.name)) {
      KILN_RETURN_IF_ERROR(Dump(absl::StrFormat("%04d.after_%s", step, pass.name)));
    }
    if (options_.verify_each_pass) KILN_RETURN_IF_ERROR(VerifyAfter(pass.name));
    return changed;
  }

  // Of this thread's CPU time, which a busy machine does not distort. Reading it takes a system call.
  double Milliseconds() const {
    timespec now = {};
    if (dumper_.enabled()) clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
  }

  absl::Status Dump(std::string_view label) const {
    return dumper_.WriteHlo(label, [&] { return ToText(module_); });
  }

  absl::Status VerifyAfter(std::string_view culprit) const {
    const absl::Status status = VerifyStructure(module_);
    if (status.ok()) return status;
    return absl::InternalError(absl::StrCat("invalid HLO after ", culprit, ": ", status.message()));
  }

  Module& module_;
  const Options& options_;
  const Dumper& dumper_;
  int step_count_ = 0;
  std::string times_;
};

}  // namespace

bool IsEnabled(std::string_view optimization, const Options& options) {
  if (Lists(options.disable_hlo_passes, optimization)) return false;
  return options.enable_hlo_passes_only.empty() || Lists(options.enable_hlo_passes_only, optimization);
}

std::vector<std::string_view> SplitPassNames(std::string_view list) {
  return absl::StrSplit(list, absl::ByAnyChar(", \t\r\n"), absl::SkipEmpty());
}

Pass Optimization(std::string_view name, PassFunction function) {
  return {.name = name, .function = std::move(function)};
}

Pass Lowering(std::string_view name, PassFunction function) {
  return {.name = name, .function = std::move(function), .required = true};
}

Pass UntilStable(int rounds, std::vector<Pass> group) {
  return {.group = std::move(group), .rounds = rounds};
}

Pass InOrder(std::vector<Pass> group) { return UntilStable(1, std::move(group)); }

absl::Status RunPipeline(absl::Span<const Pass> pipeline, Module& module, const Options& options,
                         const Dumper& dumper) {
  return PipelineRun(module, options, dumper).Run(pipeline);
}

}  // namespace kiln
