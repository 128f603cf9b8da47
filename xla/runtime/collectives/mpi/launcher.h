// Stands in for mpirun, so that processes started in any way can use MPI.
#pragma once

#include <string>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "xla/runtime/collectives/key_value_store.h"

namespace kiln::mpi {

struct Job {
  std::string name;  // The same in all its processes, and unlike any other job's.
  int process;
  absl::Span<const int> machines;  // Of each process, numbered from 0 in order of first appearance.
};

// Runs `start`, which may call MPI_Init, and answers MPICH's requests in the wire protocol PMI-1 meanwhile.
// Nothing listens: they come through a socket pair, and go on to the other processes through `store`.
// If time runs out, `start` is left waiting on its thread, since a failed MPI_Init ends the process.
absl::Status Launch(const Job& job, const KeyValueStore& store, absl::Duration timeout,
                    absl::AnyInvocable<void() &&> start);

// The value of PMI_process_mapping.
std::string DescribeMachines(absl::Span<const int> machines);

}  // namespace kiln::mpi
