// PJRT_Client: one platform's devices, in this process and in the others of its cluster.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "xla/backends/backend.h"
#include "xla/pjrt/device.h"
#include "xla/runtime/collectives/cluster.h"

namespace kiln::pjrt {

struct Client {
  ~Client();

  absl::StatusOr<Device*> FindDevice(int64_t id) const;

  // JAX picks lowering rules by this name, and allows donation, caching, callbacks and DLPack by it.
  std::string_view name_in_jax;
  std::string version;
  bool is_asynchronous = true;
  int process = 0;
  std::shared_ptr<Cluster> cluster;  // Null for a process on its own.
  std::vector<std::unique_ptr<Device>> owned_devices;
  std::vector<Device*> devices;  // Of all processes, by id.
  std::vector<Device*> local_devices;
  std::vector<Memory*> memories;
};

Destination DestinationFor(const client::Device& device);

}  // namespace kiln::pjrt
