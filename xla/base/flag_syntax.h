// The syntax of XLA_FLAGS.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace kiln {

struct FlagSetting {
  std::string name;
  std::optional<std::string> value;  // Absent for a bare "--name".
  std::string spelling;              // As written, with its dashes and quotes.
  std::string place;                 // To start an error with: "file:line:column: ", if it is from a file.
};

// Splits `--name=value` words. Text that does not start with a dash names a file of them.
absl::StatusOr<std::vector<FlagSetting>> SplitFlags(std::string_view text);

}  // namespace kiln
