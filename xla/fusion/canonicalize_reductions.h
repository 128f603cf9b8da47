#pragma once

#include "absl/status/statusor.h"
#include "xla/hlo/ir.h"

namespace kiln {

// Puts reductions in the form that lowering expects:
// - The axes of a reduce ascend, which is the order of its terms.
// - Sums and products of narrow types accumulate in 32 bits, and are converted afterwards.
// - An initial value can be combined any number of times, since every lane and thread starts from it.
// - A tiled convolution reads an input that is already padded, and has its features last.
absl::StatusOr<bool> CanonicalizeReductions(Module& module);

}  // namespace kiln
