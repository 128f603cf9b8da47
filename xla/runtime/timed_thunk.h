// The one way in which thunks are timed, for a trace, a profile or both.
#pragma once

#include <memory>

#include "xla/runtime/artifact.pb.h"
#include "xla/runtime/profile.h"
#include "xla/runtime/thunk.h"

namespace kiln {

// Reports each execution to `profile` unless that is null, and to a running trace if the program is traced.
// On a GPU, such thunks stay out of graphs.
std::unique_ptr<Thunk> Timed(std::unique_ptr<Thunk> thunk, const proto::Thunk& message,
                             const proto::Program& program, Profile* profile);

}  // namespace kiln
