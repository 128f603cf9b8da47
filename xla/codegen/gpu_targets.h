// The GPUs that code is generated for.
#pragma once

#include <string_view>

#include "xla/codegen/target.h"

namespace kiln {

Target PtxTarget(std::string_view architecture);     // "sm_90a"
Target AmdGpuTarget(std::string_view architecture);  // "gfx942"

}  // namespace kiln
