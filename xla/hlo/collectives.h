// Operations on several devices that take more than one instruction.
#pragma once

#include <cstdint>

#include "xla/hlo/builder.h"

namespace kiln {

// Divides one dimension among each group, and joins what arrives along another.
Value AllToAll(Builder& builder, Value operand, int64_t split, int64_t joined, DeviceGroups groups);

// The two parts of this device's number, each a u32.
Value ReplicaNumber(Builder& builder, const Module& module);
Value PartitionNumber(Builder& builder, const Module& module);

// Groups of partitions, repeated in every replica.
DeviceGroups InEachReplica(const DeviceGroups& groups, const Module& module);

}  // namespace kiln
