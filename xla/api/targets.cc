#include "xla/api/targets.h"

#include "xla/runtime/platforms.h"

namespace kiln {

const char* LoweringFor(std::string_view target) {
  const std::string_view platform = PlatformFor(target);
  if (platform == "host") return "cpu";
  return platform == "rocm" || platform == "emulator64" ? "rocm" : "cuda";
}

}  // namespace kiln
