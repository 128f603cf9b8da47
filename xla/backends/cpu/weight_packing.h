#pragma once

#include "xla/codegen/target.h"
#include "xla/kernel/program.h"

namespace kiln::cpu {

// Rearranges each constant that is the right operand of one product, and that nothing else reads, into the
// panels that the product routine would otherwise make in every run. Kernels must have one stage each.
void PackWeights(Program& program, const Target& target);

}  // namespace kiln::cpu
