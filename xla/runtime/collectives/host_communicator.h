// Collectives on host memory: for CPUs, and for the emulator.
#pragma once

#include <memory>

#include "xla/runtime/collectives/communicator.h"
#include "xla/runtime/collectives/network.h"

namespace kiln::collectives {

// `network` may be null if all devices are this process's. Overlapped collectives run on `background`, a
// stream of the host, if there is one.
std::unique_ptr<Communicator> MakeHostCommunicator(const RunTerms& terms, Network* network,
                                                   Stream* background);

}  // namespace kiln::collectives
