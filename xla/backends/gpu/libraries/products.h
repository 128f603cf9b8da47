// Dots as calls to cuBLASLt and hipBLASLt.
#pragma once

#include "xla/backends/gpu/libraries/catalog.h"
#include "xla/hlo/ir.h"

namespace kiln::gpu {

// Dequantises the operands of jax.nn.scaled_matmul, which CUDA's lowering leaves as a custom call.
bool ExpandBlockScaledDots(Module& module, Catalog& catalog);

// Where the GPU multiplies fp8, has a dot of dequantised fp8 arrays take those arrays, and scales its result.
bool MoveFp8ScalesAfterDots(Module& module, Catalog& catalog);

// Each call takes as much of the dot's epilogue as the library accepts. What it replaces is left dead.
bool SelectProducts(Module& module, Catalog& catalog);
bool SelectComplexProducts(Module& module, Catalog& catalog);

}  // namespace kiln::gpu
