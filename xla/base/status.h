// Error propagation. Bad input is an absl::Status; a broken invariant is a CHECK.
#pragma once

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

#define KILN_RETURN_IF_ERROR(expression)                                                \
  do {                                                                                  \
    if (absl::Status kiln_status = (expression); !kiln_status.ok()) return kiln_status; \
  } while (false)

#define KILN_ASSIGN_OR_RETURN(target, expression) \
  KILN_ASSIGN_OR_RETURN_NAMED(KILN_JOIN(kiln_result_, __LINE__), target, expression)

#define KILN_ASSIGN_OR_RETURN_NAMED(result, target, expression) \
  auto result = (expression);                                   \
  if (!result.ok()) return std::move(result).status();          \
  target = *std::move(result)

// Returns an InvalidArgument error made of the remaining arguments, unless `condition` holds.
#define KILN_REQUIRE(condition, ...)       \
  do {                                     \
    if (!(condition)) [[unlikely]]         \
      return InvalidArgument(__VA_ARGS__); \
  } while (false)

#define KILN_JOIN(a, b) KILN_JOIN_EXPANDED(a, b)
#define KILN_JOIN_EXPANDED(a, b) a##b

namespace kiln {

template <typename... Pieces>
absl::Status InvalidArgument(const Pieces&... pieces) {
  return absl::InvalidArgumentError(absl::StrCat(pieces...));
}

template <typename... Pieces>
absl::Status Unimplemented(const Pieces&... pieces) {
  return absl::UnimplementedError(absl::StrCat(pieces...));
}

}  // namespace kiln
