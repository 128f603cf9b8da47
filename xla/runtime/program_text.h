// How messages to users name the thunks and buffers of a program.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "xla/runtime/artifact.pb.h"

namespace kiln {

// A loop, a conditional, or concurrent lanes.
inline bool HoldsThunks(const proto::Thunk& thunk) {
  return thunk.has_loop() || thunk.has_conditional() || thunk.has_concurrent();
}

// "sort: jit(f)/sort at model.py:3".
std::string ThunkText(const proto::Thunk& thunk, const proto::Program& program);
// "argument 0 f32[8]", or "temporary b3", as in a dump of the thunks.
std::string BufferText(const proto::Program& program, int buffer);

// Adds the program's largest buffers to an error that says that memory ran out. Others stay as they are.
[[gnu::cold]] absl::Status WithLargestBuffers(absl::Status error, const proto::Program& program);

}  // namespace kiln
