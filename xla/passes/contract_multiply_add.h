#pragma once

#include "absl/status/statusor.h"
#include "xla/hlo/ir.h"

namespace kiln {

// Turns a sum or difference with an f32 or f64 product that nothing else uses into a multiply-add. Backends
// never contract on their own, so a value that two kernels compute has the same bits in both. Combiners and
// comparators keep their form, which backends recognise.
absl::StatusOr<bool> ContractMultiplyAdd(Module& module);

}  // namespace kiln
