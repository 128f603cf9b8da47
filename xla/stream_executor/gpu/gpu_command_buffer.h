// Command buffers as a driver's graphs.
#pragma once

#include <memory>

#include "xla/stream_executor/command_buffer.h"
#include "xla/stream_executor/gpu/gpu_device.h"

namespace kiln {

std::unique_ptr<CommandBuffer> MakeGpuCommandBuffer(GpuDevice& device);

}  // namespace kiln
