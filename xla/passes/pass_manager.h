// Runs lists of passes, and times, verifies and dumps them.
#pragma once

#include <functional>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "xla/base/options.h"
#include "xla/hlo/ir.h"
#include "xla/passes/dumper.h"

namespace kiln {

// A pass returns whether it changed the module.
using PassFunction = std::variant<absl::StatusOr<bool> (*)(Module&),
                                  std::function<absl::StatusOr<bool>(Module&, const Options&)>>;

// One entry of a pipeline: a pass, or a group of entries.
struct Pass {
  std::string_view name;
  PassFunction function;
  bool required = false;
  std::vector<Pass> group;
  int rounds = 0;
};

// What --xla_disable_hlo_passes and --xla_enable_hlo_passes_only say of a pass, or of a backend's step.
bool IsEnabled(std::string_view optimization, const Options& options);
std::vector<std::string_view> SplitPassNames(std::string_view list);  // "a,b" or "a, b"

// A pass that those flags can turn off.
Pass Optimization(std::string_view name, PassFunction function);
// A pass that backends rely on, and that always runs.
Pass Lowering(std::string_view name, PassFunction function);
// Goes round `group` until none of its passes has anything left to change, `rounds` times at most.
Pass UntilStable(int rounds, std::vector<Pass> group);
Pass InOrder(std::vector<Pass> group);  // Each once.

// Verifies the module at the end, or after every pass with --xla_verify_each_pass.
absl::Status RunPipeline(absl::Span<const Pass> pipeline, Module& module, const Options& options,
                         const Dumper& dumper = {});

}  // namespace kiln
