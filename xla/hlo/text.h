// XLA's HLO text syntax. Tuples exist only here: the parser flattens them, and the printer makes them up.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "xla/hlo/ir.h"

namespace kiln {

// The result is verified. Errors name the file, line and column.
absl::StatusOr<Module> ParseModule(std::string_view text, std::string_view file_name = "<text>");
std::string ToText(const Module& module);

}  // namespace kiln
