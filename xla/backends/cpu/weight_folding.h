#pragma once

#include "absl/status/statusor.h"
#include "xla/base/options.h"
#include "xla/hlo/ir.h"

namespace kiln::cpu {

// In a program that multiplies by large constants, as a model with its weights built in does, computes once
// whatever follows from constants alone and is no larger than they are. That work is compiled for this
// machine and run, which takes arrays far too large for the simplifier's evaluator.
absl::StatusOr<bool> FoldWeights(Module& module, const Options& options);

}  // namespace kiln::cpu
