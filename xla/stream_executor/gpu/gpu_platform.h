// The GPUs of one driver.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "xla/stream_executor/gpu/driver.h"
#include "xla/stream_executor/platform.h"

namespace kiln {

// Passes on the error of a driver that did not load, and fails if it has no GPU. The platform is never
// destroyed.
absl::StatusOr<Platform*> OpenGpuPlatform(absl::StatusOr<std::unique_ptr<driver::Driver>> driver);

}  // namespace kiln
