#pragma once

#include "absl/status/statusor.h"
#include "xla/hlo/builder.h"

namespace kiln {

// Leaves only the collectives that every communicator performs: of one operand, along dimension 0, and among
// more than one device. They reduce only by sums and products of real numbers, sums of complex ones, and
// extremes of integers, in the types that NCCL has. A ragged all-to-all gets s64 offsets and sizes.
absl::StatusOr<bool> CanonicalizeCollectives(Module& module);

// Cuts `axis` into `count` parts, which become a new first dimension.
Value SplitToFront(Builder& builder, Value whole, int64_t axis, int64_t count);

}  // namespace kiln
