// How the devices of a process share its threads.
#pragma once

#include "absl/types/span.h"
#include "xla/runtime/artifact.pb.h"

namespace kiln::collectives {

// Whether the devices should run `thunks` side by side, rather than one after another on the whole pool. The
// latter balances the load task by task, and so is better wherever one device can keep the threads busy.
bool GainsFromRunningSideBySide(absl::Span<const proto::Thunk* const> thunks, const proto::Program& program,
                                int threads);

}  // namespace kiln::collectives
