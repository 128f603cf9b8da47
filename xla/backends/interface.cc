#include "xla/backends/interface.h"

#include <string>

#include "xla/runtime/proto_conversion.h"

namespace kiln {
namespace {

// In the wire format of XLA's OpSharding message, all of whose fields here are numbers.
std::string Serialized(const Sharding& sharding, int64_t device_count) {
  enum Field : uint8_t { kType = 1, kTiles = 3, kDevices = 4, kLastIsReplicated = 6, kLastTypes = 8 };
  enum Type : uint8_t { kReplicated = 0, kTiled = 3, kUnreduced = 6 };
  std::string bytes;
  const auto write = [&](Field field, uint64_t value) {
    bytes.push_back(static_cast<char>(field << 3));
    for (; value >= 0x80; value >>= 7) bytes.push_back(static_cast<char>(value | 0x80));
    bytes.push_back(static_cast<char>(value));
  };
  const TileAssignment assignment = TileAssignmentOf(sharding, device_count);
  const int64_t copies = device_count / Product(assignment.tiles) / assignment.unreduced;
  if (copies == device_count) return bytes;
  write(kType, kTiled);
  for (const int64_t count : assignment.tiles) write(kTiles, count);
  if (assignment.unreduced > 1) {
    write(kTiles, assignment.unreduced);
    write(kLastTypes, kUnreduced);
  }
  if (copies > 1) {
    write(kTiles, copies);
    assignment.unreduced > 1 ? write(kLastTypes, kReplicated) : write(kLastIsReplicated, 1);
  }
  for (const int64_t device : assignment.devices) write(kDevices, device);
  return bytes;
}

}  // namespace

void DescribeInterface(const Module& module, const Program& program, proto::Program& description) {
  description.set_name(module.name);
  for (const Instruction* parameter : module.entry->parameters) {
    *description.add_parameters() = ToProto(parameter->shape());
  }
  for (const Value result : module.entry->results) *description.add_results() = ToProto(result.shape());
  for (const Donation& donation : program.aliases) {
    proto::Alias& alias = *description.add_aliases();
    alias.set_parameter(static_cast<int>(donation.parameter));
    alias.set_result(static_cast<int>(donation.result));
  }
  for (const std::string& kind : module.result_memory_kinds) description.add_result_memory_kinds(kind);
  if (module.device_count() == 1) return;
  description.set_replica_count(static_cast<int>(module.replica_count));
  description.set_partition_count(static_cast<int>(module.partition_count));
  for (const Sharding& sharding : module.parameter_shardings)
    description.add_parameter_shardings(Serialized(sharding, module.partition_count));
  for (const Sharding& sharding : module.result_shardings)
    description.add_result_shardings(Serialized(sharding, module.partition_count));
}

}  // namespace kiln
