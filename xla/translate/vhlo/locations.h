#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "xla/translate/vhlo/tables.h"

namespace kiln::vhlo {

struct Place {
  std::string_view file;
  uint64_t line = 0, column = 0;
  std::string_view operation;  // JAX's name for it.
};

// The innermost source line in the attribute at `position`. Nothing if it has none, or is damaged.
std::optional<Place> Locate(const Tables& tables, uint64_t position);

}  // namespace kiln::vhlo
