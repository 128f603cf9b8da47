#pragma once

#include <cstdint>

#include "xla/hlo/ir.h"

namespace kiln {

// Gives every region of a loop or conditional one more parameter for each of `values`, and returns the number
// of the first. A loop hands them on unchanged, and gains as many results.
int64_t PassIntoRegions(Instruction& owner, ValueSpan values);

}  // namespace kiln
