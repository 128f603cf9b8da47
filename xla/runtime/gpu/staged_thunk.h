// Host code within a GPU program: Python callbacks, and handlers that exist only for the CPU.
#pragma once

#include <memory>

#include "xla/runtime/artifact.pb.h"
#include "xla/runtime/thunk.h"

namespace kiln {

// Waits for the stream, and runs `thunk` on the calling thread with pinned copies of the message's buffers.
std::unique_ptr<Thunk> MakeStagedThunk(std::unique_ptr<Thunk> thunk, const proto::Thunk& message,
                                       const proto::Program& program);

}  // namespace kiln
