#include "xla/hlo/collectives.h"

#include <utility>

namespace kiln {
namespace {

Value DeviceNumber(Builder& builder) { return builder.Infer(Opcode::kDeviceNumber, {})->result(); }

Value Number(Builder& builder, int64_t value) {
  return builder.Splat({ElementType::kU32}, static_cast<double>(value));
}

}  // namespace

Value AllToAll(Builder& builder, Value operand, int64_t split, int64_t joined, DeviceGroups groups) {
  const int64_t count = std::ssize(groups.front()), rank = operand.shape().rank();
  Dimensions sizes = operand.dimensions();
  sizes[split] /= count;
  Dimensions blocks = sizes;
  blocks.insert(blocks.begin() + split, count);
  const auto to_front = [&](int64_t dimension) {
    return Joined({dimension}, Complement(rank + 1, {dimension}));
  };
  const Value sent = builder.Transpose(builder.Reshape(operand, blocks), to_front(split));
  const Value received = builder.Communicate(Opcode::kAllToAll, sent, {std::move(groups)});
  sizes[joined] *= count;
  return builder.Reshape(builder.Transpose(received, InversePermutation(to_front(joined))), sizes);
}

Value ReplicaNumber(Builder& builder, const Module& module) {
  if (module.replica_count == 1) return Number(builder, 0);
  return builder.Binary(Opcode::kDivide, DeviceNumber(builder), Number(builder, module.partition_count));
}

Value PartitionNumber(Builder& builder, const Module& module) {
  if (module.partition_count == 1) return Number(builder, 0);
  if (module.replica_count == 1) return DeviceNumber(builder);
  return builder.Binary(Opcode::kRemainder, DeviceNumber(builder), Number(builder, module.partition_count));
}

DeviceGroups InEachReplica(const DeviceGroups& groups, const Module& module) {
  DeviceGroups all;
  for (int64_t replica = 0; replica < module.replica_count; ++replica) {
    for (const std::vector<int64_t>& group : groups) {
      for (int64_t& device : all.emplace_back(group)) device += replica * module.partition_count;
    }
  }
  return all;
}

}  // namespace kiln
