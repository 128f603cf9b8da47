#pragma once

#include "absl/status/statusor.h"
#include "xla/hlo/ir.h"

namespace kiln {

// Replaces a bitcast-convert between types of different widths by shifts. The lowest bits come first.
absl::StatusOr<bool> ExpandBitcasts(Module& module);

}  // namespace kiln
