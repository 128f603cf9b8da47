// The typing rules of the IR, shared by the builder and the verifier.
#pragma once

#include "absl/status/statusor.h"
#include "xla/hlo/ir.h"

namespace kiln {

// Checks the instruction's operands, attributes and the signatures of its regions, and returns the shapes
// that its results must have. What these leave open is read from `instruction.shapes`:
//   everything:      kParameter, kIota, kCustomCall, and the second result of kRngBitGenerator
//   the sizes:       kBroadcast, kReshape, kDynamicSlice
//   the type:        kConvert, kBitcastConvert; kDot and kConvolution, which default to that of operand 0
absl::StatusOr<Shapes> InferShapes(const Instruction& instruction);

// How many places a window takes along a dimension of this size.
int64_t WindowCount(int64_t size, const WindowDimension& window);

}  // namespace kiln
