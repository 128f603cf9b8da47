// Convolutions as calls to cuDNN. Depthwise, tiny and integer ones are left to generated code.
#pragma once

#include "xla/backends/gpu/libraries/catalog.h"
#include "xla/hlo/ir.h"

namespace kiln::gpu {

// Those that dilate their input, as the gradient of a strided one does. Canonicalisation would split them up.
bool SelectTransposedConvolutions(Module& module, Catalog& catalog);

// Canonical ones. Those whose window is larger than their result are called as the gradient of a filter.
bool SelectConvolutions(Module& module, Catalog& catalog);

}  // namespace kiln::gpu
