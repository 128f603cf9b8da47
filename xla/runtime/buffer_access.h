// What the runtime itself does with a run's buffers, on the host or in the order of a GPU's stream.
#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "xla/runtime/thunk.h"

namespace kiln {

// The most of RunState::spare that ExchangeBuffers uses.
inline constexpr int64_t kLargestSpareSize = 8 << 20;

// The two ranges are the same or do not overlap.
absl::Status CopyBuffer(const void* from, void* to, int64_t size, RunState& run);
absl::Status ExchangeBuffers(void* first, void* second, int64_t size, RunState& run);
// Copies a few bytes to the host. On a GPU this waits for the stream.
absl::Status ReadBuffer(const void* from, void* to, int64_t size, RunState& run);

}  // namespace kiln
