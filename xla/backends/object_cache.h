// The machine code of the functions that this process has compiled lately, so that programs with a kernel in
// common compile it once.
#pragma once

#include <optional>
#include <string>

#include "xla/codegen/target.h"

namespace kiln {

// `text` must determine the code. Both may be called from many threads at once.
std::optional<std::string> FindObject(const Target& target, const std::string& text);
void KeepObject(const Target& target, const std::string& text, const std::string& object);

}  // namespace kiln
