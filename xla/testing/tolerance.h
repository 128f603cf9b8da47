// How far a correct compiler's results may be from the evaluator's.
#pragma once

#include "absl/container/flat_hash_map.h"
#include "xla/hlo/ir.h"

namespace kiln {

bool IsCorrectlyRounded(const Instruction& instruction);

// The instructions that depend on one which is not, each with the error that it may have, as a fraction of an
// element's magnitude plus the array's root mean square. Rounding to even is taken to remove the error.
absl::flat_hash_map<const Instruction*, double> Tolerances(const Computation& computation);

}  // namespace kiln
