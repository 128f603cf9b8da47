// Letters between processes, carried by MPI.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "xla/runtime/collectives/mpi/connection.h"
#include "xla/runtime/collectives/network.h"

namespace kiln::mpi {

// Every process calls this at once.
absl::StatusOr<std::unique_ptr<collectives::Network>> MakeNetwork(Connection connection,
                                                                  absl::Duration timeout);

}  // namespace kiln::mpi
