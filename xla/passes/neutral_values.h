#pragma once

#include "xla/hlo/ir.h"

namespace kiln {

// Whether a reduction's initial values act as its combiner's identity, on either side of samples. StableHLO
// lets them stand anywhere among the terms, so Kiln takes care of their place only where this fails.
bool HasNeutralInitialValues(const Instruction& reduction);

}  // namespace kiln
