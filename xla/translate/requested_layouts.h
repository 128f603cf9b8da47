// The layouts that a JAX user asked for, with a Format, at a program's boundary.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace kiln {

// In HLO's syntax: "{0,1}". A layout that is missing or empty is the compiler's choice.
struct RequestedLayouts {
  std::vector<std::string> parameters, results;
};

absl::StatusOr<RequestedLayouts> ReadRequestedLayouts(std::string_view bytecode);

}  // namespace kiln
