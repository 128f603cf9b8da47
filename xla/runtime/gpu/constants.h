// Programs' constants in a GPU's memory.
#pragma once

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "xla/base/literal.h"
#include "xla/stream_executor/device.h"

namespace kiln {

// Returns once the copies are there. Constants with equal bytes share one copy, across all loaded programs.
absl::StatusOr<std::vector<std::shared_ptr<void>>> UploadConstants(absl::Span<const Literal> constants,
                                                                   Device& gpu);

}  // namespace kiln
