// A collective on host memory, as rounds of local work and letters.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "xla/runtime/collectives/arithmetic.h"
#include "xla/runtime/collectives/communicator.h"
#include "xla/runtime/collectives/network.h"

namespace kiln::collectives {

// Fills every target: with zeros if there is no source, with a copy if there is one, else by `combiner`.
struct Fill {
  absl::InlinedVector<const std::byte*, 8> sources;
  absl::InlinedVector<std::byte*, 8> targets;
  int64_t size;
  Combiner combiner = nullptr;
};

// Its fills are independent of each other, and come before its letters.
struct Round {
  std::vector<Fill> fills;
  std::vector<Letter> sent, received;
};

struct HostPlan {
  // The devices of a process combine their data before any leaves it, and whatever enters it does so once.
  static absl::StatusOr<HostPlan> Make(const Call& call);

  std::array<Round, 3> rounds;  // Within one process, only the first has any work.
  std::vector<DeviceMemory> scratch;
};

}  // namespace kiln::collectives
