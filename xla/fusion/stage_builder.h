// The loop nests that compute HLO values into arrays.
#pragma once

#include <vector>

#include "absl/types/span.h"
#include "xla/fusion/element_reader.h"
#include "xla/kernel/stage.h"

namespace kiln {

// Computes values with equally many elements side by side, each into its array.
Stage BuildMap(Homes& homes, ValueSpan values, absl::Span<const ArrayId> arrays);

// Computes the results of a reduction, a scan, or a concatenate or pad that is written in pieces. For a
// scatter or dynamic-update-slice, updates arrays that already hold the operands.
std::vector<Stage> BuildStages(Homes& homes, const Instruction& instruction,
                               absl::Span<const ArrayId> arrays);

}  // namespace kiln
