// From the steps of a program to the runtime's thunks and buffers.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "xla/backends/cpu/function_emitter.h"
#include "xla/base/options.h"
#include "xla/kernel/program.h"
#include "xla/runtime/artifact.pb.h"

namespace kiln::cpu {

// Fills in the buffers, thunks, modes and totals of `description`. Returns the functions that the thunks
// call: steps that do the same to different arrays share one.
absl::StatusOr<std::vector<Function>> BuildThunks(const Program& program, const Options& options,
                                                  proto::Program& description);

std::string ThunksToText(const proto::Program& description);

}  // namespace kiln::cpu
