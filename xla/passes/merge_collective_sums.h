#pragma once

#include "absl/status/statusor.h"
#include "xla/hlo/ir.h"

namespace kiln {

// all-reduce(a) + all-reduce(b) => all-reduce(a + b), and likewise for reduce-scatter, where nothing else
// uses the two. The gradient of a value that several divided products read is such a sum.
absl::StatusOr<bool> MergeCollectiveSums(Module& module);

}  // namespace kiln
