// The check that a module is well formed. Later stages trust a module that has passed it.
#pragma once

#include "absl/status/status.h"
#include "xla/hlo/ir.h"

namespace kiln {

// Walks over regions recurse, so their depth has a limit.
inline constexpr int kMaxRegionDepth = 1000;

// Checks operand order, and every instruction's shapes, attributes and regions.
absl::Status Verify(const Module& module);
absl::Status VerifyDeviceCount(const Module& module);  // The part of that which needs no computation.

// Checks one instruction whose operands and regions are sound. The error does not say which instruction.
absl::Status VerifyShapes(const Instruction& instruction);

}  // namespace kiln
