// Runs thunks that hand their work to a vendor's library or to a user's code.
#pragma once

#include <memory>

#include "xla/runtime/thunk.h"

namespace kiln {

// Keeps Thunk's promises to `thunk`: its GPU is current, it is prepared once, and a graph gets what it
// enqueues.
std::unique_ptr<Thunk> MakeForeignThunk(std::unique_ptr<Thunk> thunk, int buffer_count);

}  // namespace kiln
