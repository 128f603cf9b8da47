// "kiln_launch": a user's GPU kernel, whose code travels in the call's attributes and so in the artifact.
//
//   cuda, rocm, emulator   the module for that platform: PTX or a cubin, an hsaco, an object
//   kernel                 the function's name
//   blocks, threads        s64[3]; `cluster` too, if it is not 1x1x1
//   shared_bytes, scratch_bytes
//   scalars                u64[n], each in the low bytes
//
// The function's arguments are the addresses of the operands, the results and any scratch memory, and then
// the scalars.
#include <bit>
#include <limits>
#include <memory>
#include <utility>
#include <variant>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "xla/base/status.h"
#include "xla/runtime/custom/registry.h"
#include "xla/runtime/gpu/launch_limits.h"
#include "xla/runtime/thunk.h"
#include "xla/stream_executor/device.h"
#include "xla/stream_executor/kernel.h"

namespace kiln {
namespace {

constexpr int64_t kLargestSize = std::numeric_limits<int32_t>::max();

struct Launch {
  std::string_view image, name;
  LaunchDimensions dimensions;
  std::vector<void*> scalars;
};

// Empty if absent.
absl::StatusOr<Dimensions> Integers(const KernelCall& call, std::string_view name) {
  const ForeignAttribute* const attribute = call.Find(name);
  Dimensions values;
  if (attribute == nullptr) return values;
  const Literal* const literal = std::get_if<Literal>(&attribute->value);
  KILN_REQUIRE(literal != nullptr && IsInteger(literal->shape().type), "the attribute '", name,
               "' must hold integers");
  for (int64_t i = 0; i < literal->shape().element_count(); ++i) values.push_back(literal->GetInteger(i));
  return values;
}

absl::Status ReadExtents(const KernelCall& call, std::string_view name, LaunchDimensions::Extents& extents) {
  KILN_ASSIGN_OR_RETURN(const Dimensions values, Integers(call, name));
  KILN_REQUIRE(values.size() <= extents.size(), name, " has ", values.size(),
               " dimensions, and at most 3 are allowed");
  for (size_t i = 0; i < values.size(); ++i) {
    KILN_REQUIRE(values[i] > 0 && values[i] <= kLargestSize, name, " must be from 1 to ", kLargestSize,
                 ", not ", values[i]);
    extents[i] = values[i];
  }
  return absl::OkStatus();
}

absl::StatusOr<Launch> LaunchOf(const KernelCall& call, std::string_view platform) {
  Launch launch;
  KILN_ASSIGN_OR_RETURN(launch.name, call.Text("kernel"));
  KILN_REQUIRE(call.Find(platform) != nullptr, "the kernel '", launch.name, "' has no code for ", platform);
  KILN_ASSIGN_OR_RETURN(launch.image, call.Text(platform));
  KILN_RETURN_IF_ERROR(ReadExtents(call, "blocks", launch.dimensions.blocks));
  KILN_RETURN_IF_ERROR(ReadExtents(call, "threads", launch.dimensions.threads));
  KILN_RETURN_IF_ERROR(ReadExtents(call, "cluster", launch.dimensions.cluster));
  KILN_ASSIGN_OR_RETURN(const int64_t shared_bytes, call.Integer("shared_bytes", 0));
  KILN_REQUIRE(shared_bytes >= 0 && shared_bytes <= kLargestSize, "shared_bytes cannot be ", shared_bytes);
  launch.dimensions.shared_bytes = shared_bytes;
  KILN_ASSIGN_OR_RETURN(const Dimensions scalars, Integers(call, "scalars"));
  for (const int64_t bits : scalars) launch.scalars.push_back(std::bit_cast<void*>(bits));
  return launch;
}

class ImageThunk final : public Thunk {
 public:
  ImageThunk(std::shared_ptr<const Kernel> kernel, Launch launch, size_t buffer_count)
      : kernel_(std::move(kernel)),
        dimensions_(launch.dimensions),
        scalars_(std::move(launch.scalars)),
        buffer_count_(buffer_count) {}

  absl::Status Execute(void* const* buffers, RunState& run) const override {
    absl::InlinedVector<void*, 16> arguments(buffers, buffers + buffer_count_);
    arguments.insert(arguments.end(), scalars_.begin(), scalars_.end());
    return run.stream->Launch(*kernel_, dimensions_, arguments);
  }
  bool CanBeCaptured() const override { return true; }

 private:
  const std::shared_ptr<const Kernel> kernel_;
  const LaunchDimensions dimensions_;
  const std::vector<void*> scalars_;
  const size_t buffer_count_;
};

absl::StatusOr<std::unique_ptr<Thunk>> MakeThunk(const KernelCall& call, Device* device) {
  KILN_REQUIRE(device != nullptr, "it needs a GPU");
  KILN_ASSIGN_OR_RETURN(Launch launch, LaunchOf(call, device->platform()));
  KILN_ASSIGN_OR_RETURN(std::shared_ptr<const Kernel> kernel, device->LoadKernel(launch.image, launch.name));
  KILN_RETURN_IF_ERROR(CheckFits(*kernel, launch.dimensions, device->description()));
  const size_t buffers = call.operands.size() + call.results.size() + (call.Find(kScratchAttribute) ? 1 : 0);
  return std::make_unique<ImageThunk>(std::move(kernel), std::move(launch), buffers);
}

const bool kRegistered = [] {
  bool ok = true;
  for (const std::string_view platform : {"host", "cuda", "rocm", "emulator"}) {
    const auto check = [platform](const KernelCall& call, Device*) -> absl::StatusOr<KernelTraits> {
      KILN_RETURN_IF_ERROR(LaunchOf(call, platform).status());
      return KernelTraits();
    };
    const auto scratch_size = [](const KernelCall& call, Device*) {
      return call.Integer("scratch_bytes", 0);
    };
    ok &= RegisterCustomKernel("kiln_launch", platform, {check, scratch_size, MakeThunk}).ok();
  }
  return ok;
}();

}  // namespace
}  // namespace kiln
