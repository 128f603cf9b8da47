// The processes that run programs together.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "xla/runtime/collectives/key_value_store.h"

namespace kiln {

class Stream;
namespace collectives {
class Network;
}

class Cluster {
 public:
  struct Setup {
    int process = 0;
    int process_count = 1;
    KeyValueStore store;
    bool has_host_memory = true;  // As CPUs and the emulator have. They talk through MPI.
    absl::Duration timeout = absl::Minutes(5);
    std::string mpi_library;  // Its path, if the dynamic linker would not find it.
  };

  // Every process calls this once. A missing MPI library is an error only of the first collective to need it.
  static absl::StatusOr<std::shared_ptr<Cluster>> Join(Setup setup);
  // Over a network that is already there.
  Cluster(Setup setup, absl::StatusOr<std::unique_ptr<collectives::Network>> network);
  ~Cluster();

  int process_count() const { return setup_.process_count; }
  const KeyValueStore& store() const { return setup_.store; }  // Its keys are this cluster's own.
  absl::StatusOr<collectives::Network*> network() const;
  Stream& background() const { return *background_; }  // Where transfers overlap with the host's other work.

 private:
  const Setup setup_;
  const absl::StatusOr<std::unique_ptr<collectives::Network>> network_;
  const std::unique_ptr<Stream> background_;
};

}  // namespace kiln
