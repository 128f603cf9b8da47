// In registers an f16 or fp8 value is an f32, and the conversions may quiet a NaN or change its payload.
// Values that are only moved or selected must keep their bits, so they travel as integers instead.
#pragma once

#include "xla/kernel/stage.h"

namespace kiln {

// The same bits as `node`, in an unsigned integer if that protects them.
const Node* KeepingBits(NodeGraph& graph, const Node* node);

// Does that to what a kMap stores.
void KeepStoredBits(Stage& stage, NodeGraph& graph);

}  // namespace kiln
