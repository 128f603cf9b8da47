// The processes that run programs together.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "xla/runtime/collectives/key_value_store.h"

namespace kiln {

class Stream;
namespace collectives {
class Network;
}
namespace nccl {
class Cliques;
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
  ~Cluster();

  int process_count() const { return static_cast<int>(machines_.size()); }
  bool SharesMachineWith(int process) const { return machines_[process] == machines_[process_]; }

  absl::StatusOr<collectives::Network*> network() const;
  Stream& background() const { return *background_; }  // Where transfers overlap with the host's other work.
  nccl::Cliques& cliques() const { return *cliques_; }

 private:
  Cluster(const Setup& setup, std::vector<int> machines);

  const int process_;
  const std::vector<int> machines_;  // Of each process.
  absl::StatusOr<std::unique_ptr<collectives::Network>> network_;
  const std::unique_ptr<Stream> background_;
  const std::unique_ptr<nccl::Cliques> cliques_;
};

}  // namespace kiln
