#include "xla/spmd/inspection.h"

#include <utility>

namespace kiln {
namespace {

thread_local ScopedShardingInspector* current_inspector = nullptr;

}  // namespace

// In the wire format of XLA's OpSharding message, all of whose fields here are numbers.
std::string SerializeAsOpSharding(const Sharding& sharding, int64_t device_count) {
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

ScopedShardingInspector::ScopedShardingInspector(Function function)
    : function_(std::move(function)), outer_(std::exchange(current_inspector, this)) {}

ScopedShardingInspector::~ScopedShardingInspector() { current_inspector = outer_; }

absl::Status ScopedShardingInspector::Report(std::string_view key, const Sharding& sharding,
                                             int64_t device_count) {
  if (current_inspector == nullptr) return absl::OkStatus();
  return current_inspector->function_(key, SerializeAsOpSharding(sharding, device_count));
}

}  // namespace kiln
