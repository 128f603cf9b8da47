#pragma once

#include <optional>
#include <string_view>

namespace kiln::vhlo {

// Bytecode stores an operation's properties without their names, in alphabetical order. This lists them with
// spaces between, up to the last that Kiln reads; a question mark follows one that is optional. Nothing if
// Kiln knows only other versions of `operation`, which is a full name such as "vhlo.gather_v2".
std::optional<std::string_view> PropertiesOf(std::string_view operation);

}  // namespace kiln::vhlo
