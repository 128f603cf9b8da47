#pragma once

#include "absl/status/statusor.h"
#include "xla/hlo/ir.h"

namespace kiln {

// Splits a scatter that accumulates many updates into a small array, as a histogram does, into independent
// ones with an array each, and a reduction of those. They can then run on different threads with no atomics
// and a fixed order, and their sums are shorter.
absl::StatusOr<bool> PrivatizeScatters(Module& module);

}  // namespace kiln
