// Starting MPI in every process of a cluster.
#pragma once

#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "xla/runtime/collectives/key_value_store.h"
#include "xla/runtime/collectives/mpi/library.h"

namespace kiln::mpi {

// MPI is never finalized, since that waits for every process, alive or not.
struct Connection {
  struct Peer {
    int rank;
    int pid;  // If it shares the machine, else 0.
  };

  // All processes get the same error if one lacks the library. If the program has already started MPI, Kiln
  // uses it as it is.
  static absl::StatusOr<Connection> Open(int process, absl::Span<const int> machines,
                                         const KeyValueStore& store, std::string_view library_path,
                                         absl::Duration timeout);

  Library library;
  int process;
  std::vector<Peer> peers;  // By process, this one included.
  Comm comm;                // Its errors are returned.
  int largest_tag;
};

// MPICH removes its files of shared memory only when it is finalized. Call this once all have opened them.
void UnlinkSharedMemory();

}  // namespace kiln::mpi
