#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "xla/stream_executor/device.h"

namespace kiln::pjrt {

// JAX writes programs in this version of StableHLO, however new its own.
inline constexpr int64_t kStableHloVersion[] = {1, 15, 0};

// Differs whenever compiled code may: between builds of Kiln, processors, drivers and KILN_FLAGS. JAX makes
// it part of the key of its persistent cache, which already covers XLA_FLAGS. JAX also tells the makes of GPU
// apart by looking for `name_in_jax` in it.
std::string PlatformVersion(std::string_view name_in_jax, const DeviceDescription& device);

}  // namespace kiln::pjrt
