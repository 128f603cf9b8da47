// PJRT_Client: the devices of one process.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "xla/pjrt/device.h"

namespace kiln::pjrt {

struct Client {
  absl::StatusOr<Device*> FindDevice(int64_t id) const;

  bool is_asynchronous = true;
  std::vector<std::unique_ptr<Device>> owned_devices;
  std::vector<Device*> devices;
  std::vector<Memory*> memories;
};

}  // namespace kiln::pjrt
