#pragma once

#include "absl/status/statusor.h"
#include "xla/hlo/ir.h"

namespace kiln {

// Replaces a loop by copies of its body, if it runs at most once, or a few times with a body that then fuses
// into one kernel, as that of Threefry does.
absl::StatusOr<bool> UnrollLoops(Module& module);

}  // namespace kiln
