#pragma once

#include "absl/status/statusor.h"
#include "xla/base/options.h"
#include "xla/hlo/ir.h"
#include "xla/kernel/program.h"

namespace kiln {

// Turns optimised HLO with canonical reductions into kernels of one stage each. Whatever overwrites an array
// works on a copy, and each block ends by copying its results to where they belong: ElideCopies takes out
// those that are not needed. The program refers to the module's instructions.
absl::StatusOr<Program> Lower(const Module& module, const Options& options = {});

}  // namespace kiln
