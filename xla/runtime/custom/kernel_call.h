// One call of a custom kernel, as the kernel sees it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "xla/base/foreign_attribute.h"
#include "xla/base/shape.h"

namespace kiln {

struct KernelCall {
  std::string target;
  std::vector<Shape> operands;
  std::vector<Shape> results;  // Without the scratch memory.
  ForeignDictionary attributes;

  const ForeignAttribute* Find(std::string_view name) const;  // Null if absent.

  // Each gives `fallback` for an absent attribute. One of another kind is an error, and so is an absent one
  // without a fallback. A pred counts as an integer, and an integer as a number.
  absl::StatusOr<int64_t> Integer(std::string_view name, std::optional<int64_t> fallback = {}) const;
  absl::StatusOr<double> Number(std::string_view name, std::optional<double> fallback = {}) const;
  absl::StatusOr<std::string_view> Text(std::string_view name,
                                        std::optional<std::string_view> fallback = {}) const;
};

// Adds or replaces an s64 scalar, and keeps the dictionary sorted.
void SetInteger(ForeignDictionary& attributes, std::string_view name, int64_t value);

}  // namespace kiln
