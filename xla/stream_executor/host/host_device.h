// The CPU as a device.
#pragma once

#include "xla/stream_executor/device.h"
#include "xla/stream_executor/platform.h"

namespace kiln {

// Never destroyed. Each of its streams has a thread, started by its first work.
Device& HostDevice();
Platform& HostPlatform();  // Has that one device.

}  // namespace kiln
