#pragma once

#include "absl/status/statusor.h"
#include "xla/translate/translation.h"

namespace kiln {

// Translates any StableHLO operation that does not refer to functions or to values around it.
absl::StatusOr<Values> TranslateOperation(Translation& translation);

}  // namespace kiln
