// What a reduce, reduce-window or scan may assume of its initial values.
#pragma once

#include "xla/hlo/ir.h"

namespace kiln {

// Whether they act as the combiner's identity, on either side of samples. StableHLO lets them stand anywhere
// among the terms, so Kiln takes care of their place only where this fails.
bool HasNeutralInitialValues(const Instruction& reduction);

// Whether the result is the same if they are combined once for each lane, thread and padded element.
bool MayRepeatInitialValues(const Instruction& reduction);

}  // namespace kiln
