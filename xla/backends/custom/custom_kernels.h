// The compiler's side of runtime/custom/registry.h.
#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "xla/backends/backend.h"
#include "xla/runtime/custom/registry.h"
#include "xla/runtime/custom/tuning_table.h"

namespace kiln {

KernelCall KernelCallOf(const Instruction& custom_call);

// The row of the tuning table for a call.
TuningKey TuningKeyOf(const KernelCall& call, const KernelTraits& traits, std::string_view target);

// Checks each call of a kernel that is registered for the destination's platform, and gives it its aliases,
// its tunables and its scratch memory. Goes after the passes that make such calls.
absl::Status ResolveCustomKernels(Module& module, const Options& options, const Destination& destination);

}  // namespace kiln
