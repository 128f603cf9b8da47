// The loop nests that compute HLO values into arrays.
#pragma once

#include <vector>

#include "absl/types/span.h"
#include "xla/fusion/element_reader.h"
#include "xla/kernel/stage.h"

namespace kiln {

// Computes values with equally many elements side by side, each into its array.
Stage BuildMap(Homes& homes, ValueSpan values, absl::Span<const ArrayId> arrays);

struct Stages {
  std::vector<Stage> list;
  bool update_operands = false;  // The arrays must hold the instruction's first operands beforehand.
};

// Computes the results of a reduction, scan, scatter or dynamic-update-slice, or of a concatenate or pad that
// is written in pieces.
Stages BuildStages(Homes& homes, const Instruction& instruction, absl::Span<const ArrayId> arrays);

}  // namespace kiln
