#include "xla/runtime/custom/registry.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "absl/base/no_destructor.h"
#include "absl/strings/str_join.h"
#include "xla/base/fork_safe_mutex.h"
#include "xla/base/status.h"
#include "xla/runtime/proto_conversion.h"
#include "xla/runtime/thunk.h"

namespace kiln {
namespace {

constexpr std::string_view kPlatforms[] = {"host", "cuda", "rocm", "emulator"};

struct Registry {
  ForkSafeMutex mutex;
  std::map<std::pair<std::string, std::string>, CustomKernel> kernels;  // By name and platform. Never erased.
};

Registry& GetRegistry() {
  static absl::NoDestructor<Registry> registry;
  return *registry;
}

absl::StatusOr<KernelCall> CallOf(const proto::Thunk& thunk) {
  const proto::CustomCallThunk& message = thunk.custom_call();
  KILN_REQUIRE(
      message.operands_size() == thunk.inputs_size() && message.results_size() == thunk.outputs_size(),
      "it needs a buffer for each operand and result");
  KernelCall call{.target = message.target()};
  for (const proto::Shape& shape : message.operands()) {
    KILN_ASSIGN_OR_RETURN(call.operands.emplace_back(), FromProto(shape));
  }
  for (const proto::Shape& shape : message.results()) {
    KILN_ASSIGN_OR_RETURN(call.results.emplace_back(), FromProto(shape));
  }
  KILN_ASSIGN_OR_RETURN(call.attributes, FromProto(message.attributes()));
  return call;
}

absl::StatusOr<std::unique_ptr<Thunk>> MakeThunk(const CustomKernel& kernel, const proto::Thunk& thunk,
                                                 Device* device) {
  KILN_REQUIRE(kernel.make_thunk, "the compiler should have generated its code");
  KILN_ASSIGN_OR_RETURN(KernelCall call, CallOf(thunk));
  int64_t scratch_size = 0;
  if (call.Find(kScratchAttribute) != nullptr && !call.results.empty()) {
    scratch_size = call.results.back().byte_size();
    call.results.pop_back();
  }
  if (kernel.check) {
    KILN_ASSIGN_OR_RETURN(const KernelTraits traits, kernel.check(call, device));
    for (const auto& [result, operand] : traits.aliases) {
      KILN_REQUIRE(result >= 0 && result < thunk.outputs_size() && operand >= 0 &&
                       operand < thunk.inputs_size() && thunk.outputs(result) == thunk.inputs(operand),
                   "it updates its operand ", operand,
                   ", and the program does not expect that: compile it again");
    }
  }
  if (kernel.scratch_size) {
    KILN_ASSIGN_OR_RETURN(const int64_t needed, kernel.scratch_size(call, device));
    KILN_REQUIRE(needed <= scratch_size, "it needs ", needed,
                 " bytes of scratch memory, and the program has ", scratch_size,
                 ": compile the program again");
  }
  return kernel.make_thunk(call, device);
}

}  // namespace

std::string_view PlatformOfTarget(std::string_view target) {
  if (target.starts_with("sm_")) return "cuda";
  if (target.starts_with("gfx")) return "rocm";
  return target.starts_with("emulator") ? "emulator" : "host";
}

absl::Status RegisterCustomKernel(std::string_view name, std::string_view platform, CustomKernel kernel) {
  KILN_REQUIRE(!name.empty(), "a custom kernel needs a name");
  KILN_REQUIRE(std::ranges::count(kPlatforms, platform) != 0, "there is no platform named '", platform,
               "'; the platforms are ", absl::StrJoin(kPlatforms, ", "));
  Registry& registry = GetRegistry();
  const std::lock_guard lock(registry.mutex);
  if (!registry.kernels.try_emplace({std::string(name), std::string(platform)}, std::move(kernel)).second) {
    return absl::AlreadyExistsError(
        absl::StrCat("a custom kernel named '", name, "' is already registered for ", platform));
  }
  return absl::OkStatus();
}

const CustomKernel* FindCustomKernel(std::string_view name, std::string_view platform) {
  Registry& registry = GetRegistry();
  const std::lock_guard lock(registry.mutex);
  const auto found = registry.kernels.find({std::string(name), std::string(platform)});
  return found == registry.kernels.end() ? nullptr : &found->second;
}

std::vector<std::string> PlatformsOfCustomKernel(std::string_view name) {
  std::vector<std::string> platforms;
  for (const std::string_view platform : kPlatforms) {
    if (FindCustomKernel(name, platform) != nullptr) platforms.emplace_back(platform);
  }
  return platforms;
}

absl::StatusOr<std::unique_ptr<Thunk>> MakeCustomKernelThunk(const CustomKernel& kernel,
                                                             const proto::Thunk& thunk, Device* device) {
  absl::StatusOr<std::unique_ptr<Thunk>> made = MakeThunk(kernel, thunk, device);
  if (made.ok()) return made;
  return absl::Status(made.status().code(),
                      absl::StrCat(thunk.custom_call().target(), ": ", made.status().message()));
}

}  // namespace kiln
