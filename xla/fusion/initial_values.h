#pragma once

#include <optional>

#include "xla/hlo/builder.h"

namespace kiln {

// Lowering combines a reduction's initial values once for each lane, thread and padded element. Where that
// could show, this gives an equivalent of the reduce, reduce-window or scan in which they count once.
std::optional<Values> CombineInitialValuesOnce(Builder& builder, const Instruction& reduction);

}  // namespace kiln
