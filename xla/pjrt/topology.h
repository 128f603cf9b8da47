// How processes learn of each other's devices.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "xla/pjrt/messages.pb.h"
#include "xla/runtime/collectives/key_value_store.h"
#include "xla/stream_executor/device.h"

namespace kiln::pjrt {

// The fields of PJRT_Client_Create that lead to JAX's coordination service.
struct KeyValueCallbacks {
  KeyValueStore AsStore() const;  // Its functions are null if these are.

  void* get;
  void* get_argument;
  void* put;
  void* put_argument;
};

proto::Topology::Device Describe(const kiln::Device& processor, int process,
                                 std::optional<int64_t> partition);

// Every process calls this with its own devices, and gets everyone's, in order of process.
absl::StatusOr<proto::Topology> ExchangeTopologies(const proto::Topology& local, int process,
                                                   int process_count, const KeyValueStore& store,
                                                   absl::Duration timeout);

}  // namespace kiln::pjrt
