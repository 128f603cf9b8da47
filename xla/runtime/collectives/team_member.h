#pragma once

#include "xla/stream_executor/device.h"

namespace kiln {

// One of the devices that run a program together.
struct TeamMember {
  int process = 0;
  Device* device = nullptr;  // Null if it is another process's. Several members may share the host.
  int id = 0;                // Tells apart the GPUs of a cluster, in the same way in every process.
};

}  // namespace kiln
