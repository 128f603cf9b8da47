// PJRT_Device, which is also its own PJRT_DeviceDescription, and PJRT_Memory.
#pragma once

#include <array>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "xla/client/device.h"

namespace kiln::pjrt {

struct Device;

// The first is the default. All three are the same memory: a kind is only a label that an array carries.
inline constexpr std::array<std::string_view, 3> kMemoryKinds = {"device", "pinned_host", "unpinned_host"};

absl::StatusOr<int> MemoryKindNamed(std::string_view name);  // The empty name means the default.

struct Memory {
  struct Functions;
  Memory(Device* device, int kind);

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
  explicit Device(std::unique_ptr<client::Device> device);
  ~Device();

  int id() const { return device->ordinal(); }

  const std::unique_ptr<client::Device> device;
  const std::string name, description;
  std::array<Memory*, kMemoryKinds.size()> memories;  // Owned.
};

}  // namespace kiln::pjrt
