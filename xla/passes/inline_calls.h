#pragma once

#include "absl/status/statusor.h"
#include "xla/hlo/ir.h"

namespace kiln {

// Replaces every call by a copy of its callee, after which each region has one owner.
absl::StatusOr<bool> InlineCalls(Module& module);

}  // namespace kiln
