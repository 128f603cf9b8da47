// The named values that a custom call hands to its target.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "xla/base/literal.h"

namespace kiln {

struct ForeignAttribute;
using ForeignDictionary = std::vector<ForeignAttribute>;  // Sorted by name.

struct ForeignAttribute {
  std::string name;
  std::variant<Literal, std::string, ForeignDictionary> value;  // A literal is a scalar or an array.
  bool operator==(const ForeignAttribute&) const = default;
};

}  // namespace kiln
