#pragma once

#include "xla/backends/gpu/warp_kernel.h"
#include "xla/base/options.h"

namespace kiln::gpu {

// Replaces softmax(f(Q K^T)) V by one kernel, where f is any chain of elementwise operations, such as a
// scale, a bias and a mask, and nothing else uses the scores.
bool FuseAttention(Module& module, const Options& options, WarpKernels& kernels);

}  // namespace kiln::gpu
