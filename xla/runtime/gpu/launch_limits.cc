#include "xla/runtime/gpu/launch_limits.h"

#include "xla/base/status.h"

namespace kiln {

absl::Status CheckFits(const Kernel& kernel, const LaunchDimensions& dimensions,
                       const DeviceDescription& gpu) {
  const KernelMetadata& metadata = kernel.metadata();
  KILN_REQUIRE(dimensions.blocks[0] <= gpu.max_blocks, kernel.name(), " needs ", dimensions.blocks[0],
               " blocks, and ", gpu.name, " allows ", gpu.max_blocks);
  const double threads = 1.0 * dimensions.threads[0] * dimensions.threads[1] * dimensions.threads[2];
  KILN_REQUIRE(threads > 0 && threads <= metadata.max_threads_per_block, kernel.name(), " needs ", threads,
               " threads in a block, and with ", metadata.registers_per_thread, " registers each ", gpu.name,
               " allows ", metadata.max_threads_per_block);
  const int64_t shared_bytes = int64_t{dimensions.shared_bytes} + metadata.static_shared_bytes;
  KILN_REQUIRE(shared_bytes <= gpu.max_shared_bytes_per_block, kernel.name(), " needs ", shared_bytes,
               " bytes of shared memory, and ", gpu.name, " has ", gpu.max_shared_bytes_per_block);
  return absl::OkStatus();
}

}  // namespace kiln
