// Which instructions the host can run.
#pragma once

#include <string_view>

namespace kiln {

// By LLVM's name, such as "avx512f". False for one that Kiln never uses.
bool HostHasCpuFeature(std::string_view name);

}  // namespace kiln
