// The thunk of every call in problem.h. Linking it registers those calls for cuda, rocm and the emulator.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "xla/runtime/thunk.h"
#include "xla/stream_executor/libraries/library.h"

namespace kiln::libraries {

struct ThunkSettings {
  size_t buffer_count = 0;    // Of operands and results. The scratch memory follows them, if there is any.
  int64_t scratch_bytes = 0;  // A plan that needs more borrows it at each run, and so cannot be captured.
  // If unset, the algorithms are timed, once for each key and device in the process.
  std::optional<int> algorithm;
  std::string key;
};

std::unique_ptr<Thunk> MakeLibraryThunk(std::shared_ptr<Plan> plan, ThunkSettings settings);

}  // namespace kiln::libraries
