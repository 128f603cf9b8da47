// The check that a module is well formed. Later stages trust a module that has passed it.
#pragma once

#include "absl/status/status.h"
#include "xla/base/limits.h"
#include "xla/hlo/ir.h"

namespace kiln {

// The gate for a program from outside: VerifyStructure, and then VerifyLimits.
absl::Status Verify(const Module& module);

// Checks operand order, and every instruction's shapes, attributes and regions. Passes must keep this true.
absl::Status VerifyStructure(const Module& module);
// Checks a sound module against base/limits.h. Any region may be shared, and counts once for every use.
absl::Status VerifyLimits(const Module& module);

// The parts of these that a reader can check as it goes. The errors do not say which instruction is at fault.
absl::Status VerifyDeviceCount(const Module& module);
absl::Status VerifyShapes(const Instruction& instruction);  // Its operands and regions must be sound.
absl::Status VerifyDevices(const Instruction& instruction, const Module& module);  // And its shapes.
absl::Status VerifyLimits(const Instruction& instruction);                         // Likewise.

}  // namespace kiln
