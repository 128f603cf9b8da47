// Which thunk runs each kind of message, on the host and on a GPU.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "xla/runtime/thunk_sequence.h"

namespace kiln {

// The message's buffers must be the program's.
absl::StatusOr<std::unique_ptr<Thunk>> MakeThunk(const proto::Thunk& thunk, ThunkLoader& loader);

}  // namespace kiln
