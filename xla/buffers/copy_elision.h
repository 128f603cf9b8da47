#pragma once

#include "xla/kernel/program.h"

namespace kiln {

// Removes the copies that lowering puts before every update and at the end of every block, wherever the steps
// can be ordered so that two arrays are one. This is what makes updates, loop carries and donated arguments
// work in place. Of the copies that remain, large ones between iterations of a loop become swaps, and each
// of the rest moves one array.
void ElideCopies(Program& program);

}  // namespace kiln
