// The process's custom kernels, by name and platform: GPU library calls, paged attention, and users' own.
// Thread-safe.
//
// A kernel is called by an HLO custom call with its name. When compiling, backends/custom_kernels asks the
// kernel about each call and writes the answers into the instruction. When loading, the kernel makes a thunk.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "xla/runtime/custom/kernel_call.h"

namespace kiln {

class Device;
class Thunk;
namespace proto {
class Thunk;
}

// An integer attribute that changes a kernel's speed, and its results only by rounding. If a call lacks it,
// the compiler takes it from the tuning table, or else uses the default.
struct Tunable {
  std::string name;
  int64_t default_value;
  std::vector<int64_t> candidates;  // What the autotuner tries. A table's other values are ignored.
};

// What a kernel says of a call that it accepts.
struct KernelTraits {
  std::vector<std::pair<int64_t, int64_t>> aliases;  // A result, and the operand that it updates in place.
  std::vector<Tunable> tunables;
  // Calls with equal text share a row of the tuning table. One line; if empty, the shapes and attributes.
  std::string problem;
};

// `device` is the GPU. It is null on the host, and when compiling for a GPU that is not at hand.
struct CustomKernel {
  // Optional. Runs when compiling, where a failure is a compile error, and again when loading.
  std::function<absl::StatusOr<KernelTraits>(const KernelCall& call, Device* device)> check;
  // Optional. Bytes of working memory, for a call whose tunables are set. They come from the program's arena,
  // as one more buffer after the results, if there are any.
  std::function<absl::StatusOr<int64_t>(const KernelCall& call, Device* device)> scratch_size;
  // Absent for a kernel whose code the backend generates. The thunk says whether a graph can capture it.
  std::function<absl::StatusOr<std::unique_ptr<Thunk>>(const KernelCall& call, Device* device)> make_thunk;
  // Optional. Operands on which to tune, for a kernel that random floats and zero integers would not
  // exercise. Fills in those of `operands` that matter.
  std::function<void(const KernelCall& call, std::vector<Literal>& operands)> fill_sample;
};

// The attribute in which the compiler records that a call's last result is scratch memory, and its size.
inline constexpr std::string_view kScratchAttribute = "kiln_scratch_bytes";

// "host", "cuda", "rocm" or "emulator", for a target such as "sm_90a". The empty target is the host.
std::string_view PlatformOfTarget(std::string_view target);

// Fails if the name is taken on that platform. Kiln's own kernels register in the initialiser of a static
// variable, in a library with alwayslink.
absl::Status RegisterCustomKernel(std::string_view name, std::string_view platform, CustomKernel kernel);
const CustomKernel* FindCustomKernel(std::string_view name, std::string_view platform);  // Null if none.
std::vector<std::string> PlatformsOfCustomKernel(std::string_view name);

// For a custom call whose target is `kernel`. Checks the call again, since an artifact may be old or damaged.
absl::StatusOr<std::unique_ptr<Thunk>> MakeCustomKernelThunk(const CustomKernel& kernel,
                                                             const proto::Thunk& thunk, Device* device);

}  // namespace kiln
