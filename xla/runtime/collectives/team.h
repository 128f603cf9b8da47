// The devices that run one program together.
#pragma once

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "xla/runtime/collectives/cluster.h"
#include "xla/stream_executor/device.h"

namespace kiln {

struct TeamMember {
  int process = 0;
  Device* device = nullptr;  // Null if it is another process's. Several members may share the host.
};

class Team {
 public:
  // `members` are in order of device number. `cluster` may be null if all are this process's. Cheap: nothing
  // connects before the first collective.
  static absl::StatusOr<std::shared_ptr<Team>> Create(std::vector<TeamMember> members,
                                                      std::shared_ptr<Cluster> cluster);

  // If so, every process must start such runs in the same order.
  bool spans_processes() const;

  // Tells the other processes that this one will not take part in a run, so that they need not wait for it.
  void Abandon(const absl::Status& cause);
};

}  // namespace kiln
