#pragma once

#include "absl/status/statusor.h"
#include "xla/base/options.h"
#include "xla/hlo/ir.h"

namespace kiln::cpu {

// Hands to runtime/matrix/winograd.h the f32 3x3 convolutions that it does faster, if their weights are
// finite constants with no mask, and their precision is the default.
absl::StatusOr<bool> SelectWinograd(Module& module, const Options& options);

}  // namespace kiln::cpu
