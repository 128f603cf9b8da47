// What each kind of collective means, in terms that every communicator shares.
#pragma once

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "xla/runtime/collectives/communicator.h"
#include "xla/runtime/collectives/operation.h"

namespace kiln::collectives {

// Starts `operation` for the groups whose local members are here. Fails if only some of a group's are.
absl::Status StartOperation(const Operation& operation, absl::Span<const Participant> participants,
                            Communicator& communicator);

}  // namespace kiln::collectives
