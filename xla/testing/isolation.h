// Makes a crash or a hang a fault like any other.
#pragma once

#include <optional>
#include <string>

#include "absl/functional/function_ref.h"

namespace kiln {

// Calls `find_fault` in a child process, and returns its answer or what the child said as it died. The caller
// must have started no threads.
std::optional<std::string> Isolated(absl::FunctionRef<std::optional<std::string>()> find_fault);

}  // namespace kiln
