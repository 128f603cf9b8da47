#pragma once

#include <cstdint>

#include "xla/hlo/ir.h"

namespace kiln {

// Gives every region of a loop or conditional one more parameter, which holds `value`, and returns its
// number. A loop hands it on unchanged, and gains a result.
int64_t PassIntoRegions(Instruction& owner, Value value);

}  // namespace kiln
