#pragma once

#include "absl/status/statusor.h"
#include "xla/hlo/builder.h"

namespace kiln {

// Leaves only the sorts and top-k that precompiled routines can run, so that no comparator needs code. A
// comparator that orders by keys becomes elementwise operations that make them, and any other a sorting
// network.
absl::StatusOr<bool> ExpandSort(Module& module);

// The payloads, in the stable order of a u32 or u64 key along their last dimension, by a primitive sort.
Values SortByKey(Builder& builder, Value key, ValueSpan payloads);

// True of a sort along the last dimension, ascending by its first operand, which is u32 or u64; and of a
// top-k of 32-bit or 64-bit elements.
bool IsPrimitiveSort(const Instruction& instruction);

}  // namespace kiln
