#include "xla/runtime/make_thunk.h"

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "xla/base/status.h"
#include "xla/runtime/builtin/builtin_call.h"
#include "xla/runtime/control_thunks.h"
#include "xla/runtime/custom/registry.h"
#include "xla/runtime/ffi/custom_call_thunk.h"
#include "xla/runtime/ffi/registry.h"
#include "xla/runtime/fft/fft_thunk.h"
#include "xla/runtime/gpu/foreign_thunk.h"
#include "xla/runtime/gpu/launch_thunk.h"
#include "xla/runtime/gpu/staged_thunk.h"
#include "xla/runtime/kernel_thunks.h"
#include "xla/runtime/onednn/onednn_thunk.h"
#include "xla/runtime/proto_conversion.h"
#include "xla/runtime/sort/sort_thunks.h"

namespace kiln {
namespace {

using MadeThunk = absl::StatusOr<std::unique_ptr<Thunk>>;

// Fits a thunk that works on main memory to the loader's device.
MadeThunk OnHost(MadeThunk made, const proto::Thunk& thunk, const ThunkLoader& loader) {
  if (!made.ok() || loader.gpu == nullptr) return made;
  return MakeStagedThunk(*std::move(made), thunk, loader.program);
}

// Fits a thunk that was made for the loader's device to the runtime.
MadeThunk OnDevice(MadeThunk made, const proto::Thunk& thunk, const ThunkLoader& loader) {
  if (!made.ok() || loader.gpu == nullptr) return made;
  return MakeForeignThunk(*std::move(made), thunk.inputs_size() + thunk.outputs_size());
}

MadeThunk MakeCall(const proto::Thunk& thunk, ThunkLoader& loader) {
  const std::string& target = thunk.custom_call().target();
  const std::string_view platform = PlatformOfTarget(loader.program.target());
  if (const CustomKernel* const kernel = FindCustomKernel(target, platform)) {
    return OnDevice(MakeCustomKernelThunk(*kernel, thunk, loader.gpu), thunk, loader);
  }
  const absl::Status registered = FindCustomCallTarget(target, platform).status();
  if (registered.ok() || RunsOnAnyDevice(target)) {
    return OnDevice(MakeCustomCallThunk(thunk, platform), thunk, loader);
  }
  if (IsBuiltinTarget(target) && !FindCustomCallTarget(target).ok()) {
    return OnHost(MakeBuiltinThunk(thunk.custom_call()), thunk, loader);
  }
  loader.calls_host |= IsHostCallback(target);
  MadeThunk made = MakeCustomCallThunk(thunk);
  if (!absl::IsNotFound(made.status()) || FindCustomCallTarget(target).ok()) {
    return OnHost(std::move(made), thunk, loader);
  }
  const std::vector<std::string> others = PlatformsOfCustomKernel(target);
  if (others.empty()) return registered;
  return absl::NotFoundError(absl::StrCat("The kernel ", target, " is registered for ",
                                          absl::StrJoin(others, ", "), ", not for ", platform));
}

}  // namespace

MadeThunk MakeThunk(const proto::Thunk& thunk, ThunkLoader& loader) {
  const bool is_gpu = loader.gpu != nullptr;
  switch (thunk.kind_case()) {
    case proto::Thunk::kKernel:
      if (is_gpu) break;
      return MakeKernelThunk(thunk.kernel(), *loader.code);
    case proto::Thunk::kConcurrent:
      if (is_gpu) break;
      return MakeConcurrentThunk(thunk, loader);
    case proto::Thunk::kLaunch:
      if (!is_gpu) break;
      return MakeLaunchThunk(thunk, loader.artifact.objects, *loader.gpu);
    case proto::Thunk::kDeviceNumber: return MakeDeviceNumberThunk(thunk, loader.program);
    case proto::Thunk::kCopy: return MakeCopyThunk(thunk, loader.program);
    case proto::Thunk::kSwap: return MakeSwapThunk(thunk, loader.program);
    case proto::Thunk::kLoop: return MakeWhileThunk(thunk, loader);
    case proto::Thunk::kConditional: return MakeConditionalThunk(thunk, loader);
    case proto::Thunk::kOnednn: return OnHost(MakeOneDnnThunk(thunk, loader.program), thunk, loader);
    case proto::Thunk::kFft: return OnHost(MakeFftThunk(thunk.fft()), thunk, loader);
    case proto::Thunk::kSort: return OnHost(MakeSortThunk(thunk.sort()), thunk, loader);
    case proto::Thunk::kTopK: return OnHost(MakeTopKThunk(thunk.top_k()), thunk, loader);
    case proto::Thunk::kCustomCall: return MakeCall(thunk, loader);
    default: return Unimplemented("The runtime has no thunk of kind ", thunk.kind_case());
  }
  return InvalidArgument("A program for ", is_gpu ? "a GPU" : "the CPU", " cannot hold ", KindText(thunk));
}

}  // namespace kiln
