#pragma once

#include <string>

#include "xla/runtime/artifact.pb.h"

namespace kiln {

// The listing of a program's buffers and thunks.
std::string ThunksToText(const proto::Program& description);

}  // namespace kiln
