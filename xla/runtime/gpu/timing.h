// When a GPU does some work, for profiles and traces.
#pragma once

#include <cstdint>

#include "absl/functional/any_invocable.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "xla/runtime/thunk.h"

namespace kiln {

// Times what `enqueue` puts on the run's stream, without waiting for it. Unless the work fails, a helper
// thread later calls `report` with its start and end, in nanoseconds since the Unix epoch.
absl::Status TimeOnGpu(const RunState& run, absl::FunctionRef<absl::Status()> enqueue,
                       absl::AnyInvocable<void(int64_t start, int64_t end) &&> report);
void AwaitGpuTimes();  // Returns once every such call that is due has been made.

}  // namespace kiln
