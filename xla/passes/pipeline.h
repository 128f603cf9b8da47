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

// Afterwards no calls remain, and no operation reads or computes an empty array.
absl::Status Optimize(Module& module, const Options& options);
// For a caller that dumps later stages under the same module number.
absl::Status Optimize(Module& module, const Options& options, const Dumper& dumper);

// The names of the pipeline's passes, sorted.
std::vector<std::string_view> PassNames();
// The pipeline made of the passes in the comma-separated list `names`.
absl::StatusOr<std::vector<Pass>> PassesNamed(std::string_view names);

}  // namespace kiln
