// Suggestions for misspelt names.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "absl/types/span.h"

namespace kiln {

// The candidate that the fewest edits turn `name` into, if so few that `name` looks like a slip.
std::optional<std::string_view> NearestName(std::string_view name,
                                            absl::Span<const std::string_view> candidates);

// "; did you mean 'x'?", or nothing if no candidate is near.
std::string Suggestion(std::string_view name, absl::Span<const std::string_view> candidates);

}  // namespace kiln
