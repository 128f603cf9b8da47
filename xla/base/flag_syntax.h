// The syntax of XLA_FLAGS, and of the file that it may name.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace kiln {

struct FlagSetting {
  std::string name;
  std::optional<std::string> value;  // Absent for a bare "--name".
  std::string spelling;              // As written, with its dashes and quotes.
};
using FlagVisitor = absl::FunctionRef<absl::Status(const FlagSetting&)>;

// Visits `--name=value` words until the first error. Text that does not start with a dash names a file of
// them, which may hold comments, and whose errors, those of `visit` too, give the line and column.
absl::Status ForEachFlag(std::string_view text, FlagVisitor visit);

}  // namespace kiln
