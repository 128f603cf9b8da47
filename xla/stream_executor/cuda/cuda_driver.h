// NVIDIA's GPUs, through libcuda.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "xla/stream_executor/gpu/driver.h"

namespace kiln {

absl::StatusOr<std::unique_ptr<driver::Driver>> LoadCudaDriver();

}  // namespace kiln
