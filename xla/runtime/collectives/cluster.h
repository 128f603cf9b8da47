// The processes that run programs together.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "xla/runtime/collectives/key_value_store.h"

namespace kiln {

class Cluster {
 public:
  struct Setup {
    int process = 0;
    int process_count = 1;
    KeyValueStore store;
    bool has_host_memory = true;  // As CPUs and the emulator have. They talk through MPI.
    absl::Duration timeout = absl::Minutes(5);
  };

  // Every process calls this once. A missing MPI library is an error only of the first collective to need it.
  static absl::StatusOr<std::shared_ptr<Cluster>> Join(Setup setup);
};

}  // namespace kiln
