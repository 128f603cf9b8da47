// Calls out of a program: to FFI handlers, to plain C functions, and to Python.
#pragma once

#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "xla/runtime/artifact.pb.h"
#include "xla/runtime/thunk.h"

namespace kiln {

// Whether the target is one of JAX's Python callbacks, which go to RunContext::call_host.
bool IsHostCallback(std::string_view target);

// Whether the target is one of the runtime's own that need no host memory.
bool RunsOnAnyDevice(std::string_view target);

// Finds the target among those of a Device's platform, and runs its instantiate handler.
absl::StatusOr<std::unique_ptr<Thunk>> MakeCustomCallThunk(const proto::Thunk& thunk,
                                                           std::string_view platform = "host");

}  // namespace kiln
