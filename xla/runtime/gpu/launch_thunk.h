// The thunk that launches a generated kernel.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "xla/runtime/artifact.pb.h"
#include "xla/runtime/thunk.h"

namespace kiln {

class Kernel;

// Loads the program's modules side by side, since compiling PTX is most of the work of loading. They stay
// loaded while the result lives.
absl::StatusOr<std::vector<std::shared_ptr<const Kernel>>> PreloadModules(
    const proto::Program& program, absl::Span<const std::string> objects, Device& gpu);

// Loads the kernel from one of `objects`, and fails unless `gpu` can launch it as the message says.
absl::StatusOr<std::unique_ptr<Thunk>> MakeLaunchThunk(const proto::Thunk& thunk,
                                                       absl::Span<const std::string> objects, Device& gpu);

}  // namespace kiln
