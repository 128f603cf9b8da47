#pragma once

#include "absl/status/statusor.h"
#include "xla/hlo/ir.h"

namespace kiln {

// Computes before a loop the work that is the same on every trip, unless that work is free when fused or
// storing it would take more memory than its inputs do.
absl::StatusOr<bool> HoistLoopInvariants(Module& module);

}  // namespace kiln
