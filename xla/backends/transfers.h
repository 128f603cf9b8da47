// What a backend adds to a program whose devices communicate.
#pragma once

#include <cstdint>

#include "xla/hlo/ir.h"
#include "xla/kernel/program.h"

namespace kiln {

// A hash of what the module computes, by which processes find that they disagree. It leaves out what may
// differ between machines that run the same source: names, locations and the attributes of custom calls.
uint64_t FingerprintOf(const Module& module);

// Splits each collective into a start and a wait, with independent kernels between them. Both steps name its
// arrays, which so stay alive and unchanged meanwhile. A transfer reaches no further than the collectives on
// either side of it, which bounds the extra memory.
void OverlapTransfers(Program& program);

}  // namespace kiln
