// Seeded random programs, for testing the compiler against the reference evaluator.
#pragma once

#include <cstdint>

#include "xla/hlo/evaluator.h"
#include "xla/hlo/ir.h"

namespace kiln {

struct TestProgram {
  Module module;
  Literals arguments;
  // It rounds by reduce-precision wherever wider intermediates could show.
  bool allows_excess_precision = false;
};

inline constexpr int64_t kLeastOperations = 5, kMostOperations = 100, kMostElements = 1 << 20;

// Whatever a correct compiler reorders or contracts, the program's results keep their bits, NaNs aside: the
// floats that it multiplies or sums in bulk are small whole numbers, infinities and NaNs. An operation that
// is not correctly rounded either comes at the end, or is rounded to a whole number that its error cannot
// change.
TestProgram MakeRandomProgram(uint64_t seed, int64_t most_elements = kMostElements);

// In operations: those of loops, branches and callees too, but no parameters, constants, combiners or
// comparators.
int64_t ProgramLength(const Computation& computation);
int64_t LargestArray(const Module& module);  // In elements.

}  // namespace kiln
