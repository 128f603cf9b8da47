// The devices that run one program together.
#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "xla/runtime/collectives/cluster.h"
#include "xla/runtime/collectives/team_member.h"

namespace kiln {

namespace collectives {
class Communicator;
struct Participant;
struct RunTerms;
}  // namespace collectives

class Team {
 public:
  // `members` are in order of device number. `cluster` may be null if all are this process's. Cheap: nothing
  // connects before the first collective.
  static absl::StatusOr<std::shared_ptr<Team>> Create(std::vector<TeamMember> members,
                                                      std::shared_ptr<Cluster> cluster);

  absl::Span<const TeamMember> members() const { return members_; }
  // If so, every process must start such runs in the same order.
  bool spans_processes() const { return spans_processes_; }

  // Tells the other processes that this one will not take part in a run, so that they need not wait for it.
  void Abandon(const absl::Status& cause);

  // The communicator of one run, for the team's platform.
  absl::StatusOr<std::unique_ptr<collectives::Communicator>> Connect(
      const collectives::RunTerms& terms, absl::Span<const collectives::Participant> participants);

 private:
  Team(std::vector<TeamMember> members, std::shared_ptr<Cluster> cluster, const Device& first_local,
       bool spans_processes)
      : members_(std::move(members)),
        cluster_(std::move(cluster)),
        first_local_(first_local),
        spans_processes_(spans_processes) {}

  const std::vector<TeamMember> members_;
  const std::shared_ptr<Cluster> cluster_;
  const Device& first_local_;
  const bool spans_processes_;
};

}  // namespace kiln
