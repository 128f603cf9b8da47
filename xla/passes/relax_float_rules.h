#pragma once

#include "absl/status/statusor.h"
#include "xla/base/options.h"
#include "xla/hlo/ir.h"

namespace kiln {

// The rewrites that --xla_cpu_enable_fast_math allows. They hold for real numbers, but not in IEEE 754.
absl::StatusOr<bool> RelaxFloatRules(Module& module, const Options& options);

}  // namespace kiln
