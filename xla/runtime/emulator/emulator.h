// The emulated GPU: the simulated driver, with kernels that the grid engine runs.
#pragma once

#include <memory>

#include "xla/stream_executor/gpu/driver.h"

namespace kiln {

// `warp_size` is 32, for the limits of an sm_90a GPU, or 64, for those of a gfx942.
std::unique_ptr<driver::Driver> MakeEmulatorDriver(int warp_size);

}  // namespace kiln
