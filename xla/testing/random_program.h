// Seeded random programs, for testing the compiler against the reference evaluator.
#pragma once

#include <cstdint>

#include "xla/hlo/evaluator.h"
#include "xla/hlo/ir.h"

namespace kiln {

struct TestProgram {
  Module module;
  Literals arguments;
};

// Whatever a correct compiler reorders or contracts, the program's results keep their bits, NaNs aside: the
// floats that it multiplies or sums in bulk are small whole numbers, infinities and NaNs. Operations that are
// not correctly rounded come only at the end, where their errors cannot grow.
TestProgram MakeRandomProgram(uint64_t seed);

}  // namespace kiln
