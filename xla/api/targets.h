// Which of JAX's platforms a target is for.
#pragma once

#include <string_view>

namespace kiln {

// "cpu", "cuda" or "rocm": whose lowering of a JAX program suits the target.
const char* LoweringFor(std::string_view target);

}  // namespace kiln
