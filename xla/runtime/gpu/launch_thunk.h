// The thunk that launches a generated kernel.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "xla/runtime/artifact.pb.h"
#include "xla/runtime/thunk.h"

namespace kiln {

// Loads the kernel from one of `objects`, and fails unless `gpu` can launch it as the message says.
absl::StatusOr<std::unique_ptr<Thunk>> MakeLaunchThunk(const proto::Thunk& thunk,
                                                       absl::Span<const std::string> objects, Device& gpu);

}  // namespace kiln
