// The thunks that call generated code, that copy, and that write a device's number.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "xla/runtime/artifact.pb.h"
#include "xla/runtime/loaded_code.h"
#include "xla/runtime/thunk.h"

namespace kiln {

absl::StatusOr<std::unique_ptr<Thunk>> MakeKernelThunk(const proto::KernelThunk& kernel,
                                                       const LoadedCode& code);
absl::StatusOr<std::unique_ptr<Thunk>> MakeCopyThunk(const proto::Thunk& thunk,
                                                     const proto::Program& program);
// Writes RunContext::device_number.
absl::StatusOr<std::unique_ptr<Thunk>> MakeDeviceNumberThunk(const proto::Thunk& thunk,
                                                             const proto::Program& program);

}  // namespace kiln
