// FFTs as calls to cuFFT and hipFFT, or else as array operations.
#pragma once

#include "xla/backends/gpu/libraries/catalog.h"
#include "xla/hlo/ir.h"
#include "xla/passes/tensor.h"

namespace kiln::gpu {

// Afterwards no FFT remains. There may be new dots of complex numbers.
bool LowerFfts(Module& module, Catalog& catalog);

// The transform of a complex array along one axis, of any length, in O(n log n). Neither direction divides by
// n.
Tensor ExpandFft(const Tensor& signal, int64_t axis, bool inverse);

}  // namespace kiln::gpu
