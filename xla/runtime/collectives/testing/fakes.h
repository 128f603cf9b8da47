// For tests in which each thread plays a process.
#pragma once

#include <memory>
#include <vector>

#include "xla/runtime/collectives/key_value_store.h"
#include "xla/runtime/collectives/nccl/library.h"
#include "xla/runtime/collectives/network.h"

namespace kiln::collectives {

KeyValueStore MakeFakeStore();

// One for each process. `bytes_sent` gets a count for each, and must outlive them.
std::vector<std::unique_ptr<Network>> MakeFakeNetworks(int count, std::vector<int64_t>& bytes_sent);

// NCCL for emulated GPUs, which reduces only s32. Like the real one, it waits for a peer until it is aborted,
// and expects a thread with several devices to make its calls in a group.
const nccl::Library& FakeNccl();

}  // namespace kiln::collectives
