// The CPU as a device.
#pragma once

#include "xla/stream_executor/device.h"

namespace kiln {

// Never destroyed. Each of its streams has a thread, started by its first work.
Device& HostDevice();

}  // namespace kiln
