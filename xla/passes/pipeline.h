// The target-neutral pipeline, which every backend runs first.
#pragma once

#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "xla/base/options.h"
#include "xla/hlo/ir.h"
#include "xla/passes/dumper.h"
#include "xla/passes/pass_manager.h"

namespace kiln {

// A target's own passes, by where they join the common ones.
struct TargetPasses {
  std::vector<Pass> expansions;  // Once calls are inlined, and before the common expansions.
  std::vector<Pass> selections;  // Of library calls and algorithms, in the simplified program.
};
TargetPasses CpuPasses();

// Afterwards no calls remain, and no operation reads or computes an empty array.
absl::Status Optimize(Module& module, const Options& options);  // With the CPU's passes.
// For a caller that dumps later stages under the same module number.
absl::Status Optimize(Module& module, const Options& options, const Dumper& dumper,
                      const TargetPasses& target);

// The names of the pipeline's passes, sorted.
std::vector<std::string_view> PassNames();
// The pipeline made of the passes in the comma-separated list `names`.
absl::StatusOr<std::vector<Pass>> PassesNamed(std::string_view names);

}  // namespace kiln
