#include "xla/base/spelling.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"

namespace kiln {
namespace {

// Levenshtein's distance, keeping one row of the table.
int EditDistance(std::string_view from, std::string_view to) {
  std::vector<int> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (char letter : from) {
    int diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const int best = std::min({diagonal + (letter != to[i - 1] ? 1 : 0), row[i] + 1, row[i - 1] + 1});
      diagonal = std::exchange(row[i], best);
    }
  }
  return row.back();
}

}  // namespace

std::optional<std::string_view> NearestName(std::string_view name,
                                            absl::Span<const std::string_view> candidates) {
  std::optional<std::string_view> nearest;
  int limit = name.size() < 5 ? 1 : 2;
  for (std::string_view candidate : candidates) {
    if (std::abs(std::ssize(name) - std::ssize(candidate)) > limit) continue;
    if (const int distance = EditDistance(name, candidate); distance <= limit) {
      nearest = candidate;
      limit = distance - 1;
    }
  }
  return nearest;
}

std::string Suggestion(std::string_view name, absl::Span<const std::string_view> candidates) {
  const std::optional<std::string_view> nearest = NearestName(name, candidates);
  return nearest ? absl::StrCat("; did you mean '", *nearest, "'?") : "";
}

}  // namespace kiln
