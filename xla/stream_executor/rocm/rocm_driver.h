// AMD's GPUs, through HIP.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "xla/stream_executor/gpu/driver.h"

namespace kiln {

absl::StatusOr<std::unique_ptr<driver::Driver>> LoadRocmDriver();

}  // namespace kiln
