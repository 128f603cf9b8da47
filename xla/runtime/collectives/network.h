// Messages between the host memory of processes.
#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "xla/runtime/collectives/communicator.h"

namespace kiln::collectives {

struct Letter {
  int process;  // The other one.
  std::byte* data;
  int64_t size;
};

// Thread-safe. After its first failure, its own or another process's, every exchange returns that error.
class Network {
 public:
  virtual ~Network() = default;

  // Returns when all the letters have gone and come. Those between two processes pair up in order, and both
  // must give the same `signature`. Each list is sorted by process.
  virtual absl::Status Exchange(absl::Span<const Letter> sent, absl::Span<const Letter> received,
                                uint64_t signature, const RunTerms& terms) = 0;
  // Tells the other processes to wait no longer for this one.
  virtual void Fail(const absl::Status& cause) = 0;
};

}  // namespace kiln::collectives
