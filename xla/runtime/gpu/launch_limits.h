#pragma once

#include "absl/status/status.h"
#include "xla/stream_executor/device.h"
#include "xla/stream_executor/kernel.h"

namespace kiln {

// Says what a launch asks too much of, when it is loaded. A driver would only call it invalid, when it runs.
absl::Status CheckFits(const Kernel& kernel, const LaunchDimensions& dimensions,
                       const DeviceDescription& gpu);

}  // namespace kiln
