#pragma once

#include "absl/status/statusor.h"
#include "xla/hlo/ir.h"

namespace kiln {

// Turns a program on whole arrays into the one that each partition runs on its parts, and closes the
// shardings of its parameters and results. The module has no calls.
absl::StatusOr<bool> Partition(Module& module);

}  // namespace kiln
