#pragma once

#include <optional>

#include "xla/translate/translation.h"

namespace kiln {

// Nothing if the operation is no collective.
std::optional<absl::StatusOr<Values>> TranslateCollective(Translation& translation);

absl::StatusOr<Values> TranslateRaggedAllToAll(Translation& translation);  // A custom call.

}  // namespace kiln
