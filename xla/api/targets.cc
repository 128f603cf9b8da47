#include "xla/api/targets.h"

#include "xla/base/status.h"
#include "xla/runtime/custom/registry.h"
#include "xla/runtime/platforms.h"

namespace kiln {

std::string_view PlatformFor(std::string_view target) {
  for (const std::string_view platform : {"cuda", "rocm", "emulator64"}) {
    if (target == platform) return platform;
  }
  return PlatformOfTarget(target);
}

const char* LoweringFor(std::string_view target) {
  const std::string_view platform = PlatformFor(target);
  if (platform == "host") return "cpu";
  return platform == "rocm" || platform == "emulator64" ? "rocm" : "cuda";
}

absl::StatusOr<Device*> OpenDevice(std::string_view platform, int ordinal) {
  KILN_ASSIGN_OR_RETURN(Platform* const devices, FindPlatform(platform));
  if (platform == "host") return devices->GetDevice(0);
  KILN_REQUIRE(ordinal >= 0 && ordinal < devices->device_count(), "there is no ", platform, " device ",
               ordinal);
  return devices->GetDevice(ordinal);
}

}  // namespace kiln
