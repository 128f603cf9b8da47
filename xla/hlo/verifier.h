#pragma once

#include "absl/status/status.h"
#include "xla/hlo/ir.h"

namespace kiln {

// Checks operand order, and every instruction's shapes, attributes and regions.
absl::Status Verify(const Module& module);

}  // namespace kiln
