#include "xla/runtime/platforms.h"

#include "xla/base/status.h"
#include "xla/runtime/emulator/emulator.h"
#include "xla/stream_executor/cuda/cuda_driver.h"
#include "xla/stream_executor/gpu/gpu_platform.h"
#include "xla/stream_executor/host/host_device.h"
#include "xla/stream_executor/rocm/rocm_driver.h"

namespace kiln {
namespace {

template <auto kLoadDriver>
absl::StatusOr<Platform*> OpenOnce() {
  static const auto* const platform = new absl::StatusOr<Platform*>(OpenGpuPlatform(kLoadDriver()));
  return *platform;
}

}  // namespace

absl::StatusOr<Platform*> FindPlatform(std::string_view name) {
  if (name == "host") return &HostPlatform();
  if (name == "cuda") return OpenOnce<LoadCudaDriver>();
  if (name == "rocm") return OpenOnce<LoadRocmDriver>();
  if (name == "emulator") return OpenOnce<[] { return MakeEmulatorDriver(32); }>();
  if (name == "emulator64") return OpenOnce<[] { return MakeEmulatorDriver(64); }>();
  return InvalidArgument("Unknown platform '", name,
                         "'. The choices are host, cuda, rocm, emulator and emulator64.");
}

}  // namespace kiln
