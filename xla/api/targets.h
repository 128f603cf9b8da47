// Which device a target is for.
#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "xla/stream_executor/device.h"

namespace kiln {

// A name for FindPlatform. "cuda" and "rocm" count as targets here, which stand for the GPU at hand.
std::string_view PlatformFor(std::string_view target);

// "cpu", "cuda" or "rocm": whose lowering of a JAX program suits the target.
const char* LoweringFor(std::string_view target);

absl::StatusOr<Device*> OpenDevice(std::string_view platform, int ordinal);

}  // namespace kiln
