// The options of PJRT_Client_Create. They have the names that XLA's GPU plugin gives them, where it has them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "xla/pjrt/abi.h"
#include "xla/stream_executor/platform.h"

namespace kiln::pjrt {

struct ClientOptions {
  // Ignores names that it does not know, since JAX sends some to every plugin.
  static absl::StatusOr<ClientOptions> From(absl::Span<const NamedValue> values);

  std::string platform = "host";         // As FindPlatform names it.
  std::optional<int64_t> device_count;   // By default all real GPUs, or what the flags say.
  std::vector<int64_t> visible_devices;  // Their ordinals. Overrides the count.
  bool is_asynchronous = true;
  MemoryOptions memory = {.preallocate = true, .fraction = 0.75};

  int process = 0;
  int process_count = 1;
  std::optional<int64_t> partition;  // A group of machines with a fast network.
  std::string mpi_library;
  absl::Duration start_timeout = absl::Minutes(5);
};

}  // namespace kiln::pjrt
