#include "xla/pjrt/placement.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "xla/base/status.h"

namespace kiln::pjrt {
namespace {

proto::DeviceAssignment FirstDevices(int replica_count, int partition_count) {
  proto::DeviceAssignment assignment;
  assignment.set_replica_count(replica_count);
  assignment.set_partition_count(partition_count);
  for (int partition = 0; partition < partition_count; ++partition) {
    proto::DeviceAssignment::Partition& ids = *assignment.add_partitions();
    for (int replica = 0; replica < replica_count; ++replica) {
      ids.add_replica_devices(replica * partition_count + partition);
    }
  }
  return assignment;
}

void CloseUnless(const google::protobuf::RepeatedField<bool>& may_shard, std::vector<Sharding>& shardings) {
  for (int i = 0; i < shardings.size(); ++i) {
    const int position = may_shard.size() == 1 ? 0 : i;
    if (position >= may_shard.size() || !may_shard[position]) shardings[i].Close();
  }
}

}  // namespace

absl::StatusOr<Placement> Placement::From(const proto::CompileOptions::Build& build, const Client& client) {
  const int64_t replica_count = std::max<int64_t>(build.replica_count(), 1);
  const int64_t partition_count = std::max<int64_t>(build.partition_count(), 1);
  KILN_REQUIRE(replica_count <= std::ssize(client.devices) / partition_count, "the program needs ",
               replica_count, " replicas of ", partition_count, " partitions, and there are ",
               client.devices.size(), " devices");
  Placement placement{.build = build};
  placement.build.set_replica_count(replica_count);
  placement.build.set_partition_count(partition_count);
  proto::DeviceAssignment& assignment = *placement.build.mutable_device_assignment();
  if (assignment.partitions().empty()) {
    assignment = FirstDevices(static_cast<int>(replica_count), static_cast<int>(partition_count));
    if (replica_count * partition_count == 1) {
      assignment.mutable_partitions(0)->set_replica_devices(0, client.local_devices[0]->id);
    }
  }
  absl::flat_hash_set<int64_t> seen;
  for (int replica = 0; replica < replica_count; ++replica) {
    for (int partition = 0; partition < partition_count; ++partition) {
      KILN_REQUIRE(partition < assignment.partitions_size() &&
                       replica < assignment.partitions(partition).replica_devices_size(),
                   "the device assignment lacks partition ", partition, " of replica ", replica);
      const int64_t id = assignment.partitions(partition).replica_devices(replica);
      KILN_ASSIGN_OR_RETURN(Device* const device, client.FindDevice(id));
      KILN_REQUIRE(seen.insert(id).second, "the device assignment lists device ", id, " twice");
      placement.seats.push_back(device->seat());
      if (device->device == nullptr) continue;
      placement.devices.push_back(device);
      placement.replicas_and_partitions.push_back({replica, partition});
    }
  }
  return placement;
}

void Placement::ApplyTo(Module& module) const {
  module.replica_count = build.replica_count();
  module.partition_count = build.partition_count();
  CloseUnless(build.may_shard_parameters(), module.parameter_shardings);
  CloseUnless(build.may_shard_results(), module.result_shardings);
}

}  // namespace kiln::pjrt
