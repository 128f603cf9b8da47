#pragma once

#include "absl/status/statusor.h"
#include "xla/hlo/ir.h"

namespace kiln {

// Makes a scatter that adds many updates to floats narrower than f32 sum in f32, and round each element once.
// Where the updates touch little of a large array, only what they touch is converted.
absl::StatusOr<bool> WidenScatters(Module& module);

}  // namespace kiln
