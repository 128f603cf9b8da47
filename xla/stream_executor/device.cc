#include "xla/stream_executor/device.h"

#include "xla/base/status.h"
#include "xla/stream_executor/command_buffer.h"

namespace kiln {

absl::StatusOr<std::shared_ptr<const Kernel>> Device::LoadKernel(std::string_view, std::string_view name) {
  return Unimplemented("The ", platform(), " platform cannot load the GPU kernel ", name);
}

absl::StatusOr<std::unique_ptr<CommandBuffer>> Device::CreateCommandBuffer() {
  return Unimplemented("The ", platform(), " platform has no command buffers");
}

}  // namespace kiln
