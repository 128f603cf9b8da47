// PJRT_Device, which is also its own PJRT_DeviceDescription, and PJRT_Memory.
#pragma once

#include <array>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "xla/client/device.h"
#include "xla/client/program.h"
#include "xla/pjrt/abi.h"
#include "xla/pjrt/messages.pb.h"

namespace kiln::pjrt {

struct Device;

// The first is the default. For a GPU the other two are both pinned memory. For a CPU all three are the same
// memory, and a kind is only a label that an array carries.
inline constexpr std::array<std::string_view, 3> kMemoryKinds = {"device", "pinned_host", "unpinned_host"};

absl::StatusOr<int> MemoryKindNamed(std::string_view name);  // The empty name means the default.

struct Memory {
  struct Functions;
  Memory(Device* device, int kind);

  client::Place place() const { return kind == 0 ? client::Place::kDevice : client::Place::kHost; }

  const Functions* const functions;  // PJRT reads this one itself.
  Device* const device;
  const int kind;  // A position in kMemoryKinds.
  const int id;
  const std::string description;

  // What the client has attached.
  std::mutex mutex;
  absl::flat_hash_map<const void*, std::shared_ptr<void>> user_data;
};

struct Device {
  Device(int id, proto::Topology::Device facts, std::unique_ptr<client::Device> device);
  ~Device();

  absl::Status CheckIsLocal() const;
  client::Seat seat() const { return {.process = facts.process(), .device = device.get(), .id = id}; }

  const int id;  // Among the devices of all processes.
  const proto::Topology::Device facts;
  const std::unique_ptr<client::Device> device;  // Null if it is another process's.
  std::string name, description;
  std::vector<NamedValue> attributes;
  std::vector<Memory*> memories;  // Owned. Another process's device has none.
};

}  // namespace kiln::pjrt
