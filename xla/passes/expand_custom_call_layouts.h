#pragma once

#include "absl/status/statusor.h"
#include "xla/hlo/ir.h"

namespace kiln {

// Surrounds each custom call that asks for layouts with transposes, and clears its layouts. Its operands and
// results keep their dimensions, which is what the target reads, but their bytes are in the order asked for.
absl::StatusOr<bool> ExpandCustomCallLayouts(Module& module);

}  // namespace kiln
