// GPU schedules for the kernel IR. ptxas accepts this code, but it has not run on a GPU.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "xla/hlo/ir.h"

namespace kiln::gpu {

// One PTX kernel for each stage of an optimised module that has only maps and reductions. A kernel takes the
// arrays that its stage reads, then those that it writes. A map wants one thread for each iteration, and a
// reduction one warp for each result, in a one-dimensional grid of whole warps.
absl::StatusOr<std::string> EmitPtx(Module& module, std::string_view architecture);

}  // namespace kiln::gpu
