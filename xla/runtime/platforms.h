// Every platform that programs run on.
#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "xla/stream_executor/platform.h"

namespace kiln {

// `name` is "host", "cuda", "rocm", "emulator" or "emulator64". The first call loads the platform's driver.
// If that or its devices are missing, the error says so.
absl::StatusOr<Platform*> FindPlatform(std::string_view name);

// A name for FindPlatform. "cuda" and "rocm" count as targets here, which stand for the GPU at hand.
std::string_view PlatformFor(std::string_view target);

absl::StatusOr<Device*> OpenDevice(std::string_view platform, int ordinal);

}  // namespace kiln
