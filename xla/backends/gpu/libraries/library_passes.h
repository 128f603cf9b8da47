// Which operations of a GPU program go to the vendor's libraries.
#pragma once

#include "xla/backends/backend.h"
#include "xla/passes/pipeline.h"

namespace kiln::gpu {

// These turn products, convolutions, FFTs and decompositions into the custom calls of runtime/libraries/, or
// into array operations where no library serves. No FFT remains, but a dot or convolution may. The
// destination's device, if it has one, must outlive the passes.
TargetPasses LibraryPasses(const Destination& destination);

}  // namespace kiln::gpu
