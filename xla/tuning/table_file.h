#pragma once

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "xla/runtime/custom/tuning_table.h"

namespace kiln::tuning {

// Applies `change` to the table at `path`, which it creates if need be, and returns the result. The file is
// whole at every moment, and processes that change it at once keep each other's changes.
absl::StatusOr<TuningTable> UpdateTable(const std::string& path,
                                        absl::FunctionRef<void(TuningTable&)> change);

}  // namespace kiln::tuning
