// From JAX's lapack_*_ffi targets to the routines of lapack_calls.h.
#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "xla/runtime/builtin/builtin_call.h"
#include "xla/runtime/custom/kernel_call.h"

namespace kiln::lapack {

bool HasRoutine(std::string_view target);
absl::StatusOr<BuiltinCall> Describe(const KernelCall& call);

}  // namespace kiln::lapack
