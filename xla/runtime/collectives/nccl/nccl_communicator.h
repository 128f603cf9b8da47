// Collectives between GPUs, through NCCL or RCCL.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "xla/runtime/collectives/communicator.h"
#include "xla/runtime/collectives/nccl/cliques.h"

namespace kiln::nccl {

// Connects the groups of all the run's operations. If some participants are other processes', it also checks
// that those run the same program, and its Finish waits for the GPUs, to be sure of their results.
absl::StatusOr<std::unique_ptr<collectives::Communicator>> MakeCommunicator(
    const Library& library, Cliques& cliques, const collectives::RunTerms& terms,
    absl::Span<const collectives::Participant> participants);

}  // namespace kiln::nccl
