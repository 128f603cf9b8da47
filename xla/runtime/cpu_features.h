// Which instructions the host can run, and how much it can cache.
#pragma once

#include <cstdint>
#include <string_view>

namespace kiln {

// By LLVM's name, such as "avx512f". False for one that Kiln never uses.
bool HostHasCpuFeature(std::string_view name);

// A larger one is shared by several cores, or made up by a virtual machine.
inline constexpr int64_t kLargestLevel2CacheSize = 4 << 20;

// In bytes of data, of one core. A usual size if the system does not say.
int64_t Level1CacheSize();
int64_t Level2CacheSize();

}  // namespace kiln
