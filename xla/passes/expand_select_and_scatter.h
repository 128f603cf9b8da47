#pragma once

#include "absl/status/statusor.h"
#include "xla/hlo/ir.h"

namespace kiln {

// Replaces select-and-scatter by a reduce-window that finds the position that each window selects. Where few
// windows overlap, each element then checks those that cover it; otherwise the source is scattered.
absl::StatusOr<bool> ExpandSelectAndScatter(Module& module);

}  // namespace kiln
