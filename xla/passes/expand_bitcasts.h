#pragma once

#include "absl/status/statusor.h"
#include "xla/hlo/ir.h"

namespace kiln {

// Replaces a bitcast-convert between types of different widths by shifts. The lowest bits come first. A large
// one between types of whole bytes stays, to become a copy.
absl::StatusOr<bool> ExpandBitcasts(Module& module);

}  // namespace kiln
