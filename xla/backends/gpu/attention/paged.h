#pragma once

#include "absl/status/status.h"
#include "xla/backends/gpu/warp_kernel.h"

namespace kiln::gpu {

// Replaces each call of ragged paged attention by array operations that check the batch, update the cache and
// cut the work into even pieces, and by kernels that each take one piece for one head. All of it runs on the
// device with fixed grids, so it works inside a graph. A decoding sequence is split along its keys.
absl::Status ExpandPagedAttention(Module& module, WarpKernels& kernels);

}  // namespace kiln::gpu
