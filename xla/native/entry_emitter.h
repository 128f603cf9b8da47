// Compiles a program's thunks into the generated half of support/abi.h.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "xla/codegen/target.h"
#include "xla/runtime/artifact.h"

namespace kiln::native {

// Besides, the object defines this function, which takes a pointer for each parameter and result and then the
// workspace.
inline constexpr char kRunSymbol[] = "kiln_run";

std::string ConstantSymbol(int number);  // By which the object refers to one of the artifact's constants.

absl::StatusOr<std::string> EmitEntry(const Artifact& artifact, Target target);

}  // namespace kiln::native
