// The compiler's side of runtime/custom/registry.h.
#pragma once

#include "absl/status/statusor.h"
#include "xla/backends/backend.h"
#include "xla/runtime/custom/registry.h"

namespace kiln {

KernelCall KernelCallOf(const Instruction& custom_call);

// Checks each call of a kernel that is registered for the destination's platform, and gives it its aliases,
// its tunables and its scratch memory. Goes after the passes that make such calls.
absl::Status ResolveCustomKernels(Module& module, const Options& options, const Destination& destination);

}  // namespace kiln
