#include "xla/backends/gpu/architecture.h"

#include "absl/algorithm/container.h"
#include "xla/base/status.h"
#include "xla/codegen/gpu_targets.h"

namespace kiln::gpu {
namespace {

constexpr std::string_view kNvidiaNames[] = {"sm_80", "sm_86", "sm_87", "sm_89", "sm_90", "sm_90a"};
constexpr std::string_view kAmdNames[] = {"gfx90a", "gfx942", "gfx950"};

// As in sm_100 and sm_120a.
bool IsAfterHopper(std::string_view name) {
  if (name.ends_with('a') || name.ends_with('f')) name.remove_suffix(1);
  return name.size() == 6 && name.starts_with("sm_1") && name.find_first_not_of("0123456789", 3) == name.npos;
}

}  // namespace

std::optional<Architecture> Architecture::Named(std::string_view name) {
  const auto of = [&](Vendor vendor, int warp_size) {
    return Architecture{std::string(name), vendor, warp_size};
  };
  if (absl::c_linear_search(kNvidiaNames, name) || IsAfterHopper(name)) return of(Vendor::kNvidia, 32);
  if (absl::c_linear_search(kAmdNames, name)) return of(Vendor::kAmd, 64);
  if (name == "emulator") return of(Vendor::kEmulator, 32);
  if (name == "emulator64") return of(Vendor::kEmulator, 64);
  return std::nullopt;
}

absl::StatusOr<Target> Architecture::CodeTarget() const {
  // PTX for sm_90 runs on every later GPU.
  if (vendor == Vendor::kNvidia) return PtxTarget(IsAfterHopper(name) ? "sm_90" : name);
  if (vendor == Vendor::kAmd) return AmdGpuTarget(name);
  KILN_ASSIGN_OR_RETURN(Target host, HostTarget({}));
  // The same element code as a GPU gets, where the host has the instructions.
  host.element_features = {.fused_multiply_add = host.element_features.fused_multiply_add,
                           .half_conversions = host.element_features.half_conversions};
  return host;
}

}  // namespace kiln::gpu
