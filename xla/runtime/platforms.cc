#include "xla/runtime/platforms.h"

#include "xla/base/status.h"
#include "xla/runtime/custom/registry.h"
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

std::string_view PlatformFor(std::string_view target) {
  for (const std::string_view platform : {"cuda", "rocm", "emulator64"}) {
    if (target == platform) return platform;
  }
  return PlatformOfTarget(target);
}

absl::StatusOr<Device*> OpenDevice(std::string_view platform, int ordinal) {
  KILN_ASSIGN_OR_RETURN(Platform* const devices, FindPlatform(platform));
  if (platform == "host") return devices->GetDevice(0);
  KILN_REQUIRE(ordinal >= 0 && ordinal < devices->device_count(), "there is no ", platform, " device ",
               ordinal);
  return devices->GetDevice(ordinal);
}

}  // namespace kiln
