// Operations that are known by a name: custom calls and composites.
#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "xla/translate/translation.h"

namespace kiln {

// The draft's regions are the call's called_computations.
absl::StatusOr<Values> TranslateCustomCall(Translation& translation);

// Nothing if the IR has no operation of its own for the composite, whose decomposition then serves.
std::optional<Values> TranslateComposite(Translation& translation, Computation* body);

}  // namespace kiln
