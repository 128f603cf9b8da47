#pragma once

#include "xla/kernel/program.h"

namespace kiln::gpu {

// Replaces each sort and top-k by the stages of a stable merge sort. In a stage, every element finds its
// place by a binary search of the neighbouring run. Fusion then keeps the merges of short runs in shared
// memory. For top-k, a run keeps only its first k elements.
void ExpandSorts(Program& program);

}  // namespace kiln::gpu
