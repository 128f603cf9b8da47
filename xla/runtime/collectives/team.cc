#include "xla/runtime/collectives/team.h"

#include <algorithm>

#include "absl/base/no_destructor.h"
#include "xla/base/status.h"
#include "xla/runtime/collectives/host_communicator.h"
#include "xla/runtime/collectives/nccl/nccl_communicator.h"

namespace kiln {

absl::StatusOr<std::shared_ptr<Team>> Team::Create(std::vector<TeamMember> members,
                                                   std::shared_ptr<Cluster> cluster) {
  const auto local =
      std::ranges::find_if(members, [](const TeamMember& member) { return member.device != nullptr; });
  KILN_REQUIRE(local != members.end(), "A team needs a device of this process");
  bool spans_processes = false;
  for (const TeamMember& member : members) {
    const bool is_remote = member.device == nullptr;
    KILN_REQUIRE(is_remote == (member.process != local->process) &&
                     (!is_remote || (cluster != nullptr && member.process >= 0 &&
                                     member.process < cluster->process_count())),
                 "A team cannot reach its device in process ", member.process);
    spans_processes |= is_remote;
  }
  const Device& first_local = *local->device;
  return std::shared_ptr<Team>(
      new Team(std::move(members), std::move(cluster), first_local, spans_processes));
}

void Team::Abandon(const absl::Status& cause) {
  if (!spans_processes_) return;
  if (const absl::StatusOr<collectives::Network*> network = cluster_->network(); network.ok()) {
    (*network)->Fail(cause);
  }
  cluster_->cliques().Abort(cause);
}

absl::StatusOr<std::unique_ptr<collectives::Communicator>> Team::Connect(
    const collectives::RunTerms& terms, absl::Span<const collectives::Participant> participants) {
  if (const std::string_view platform = first_local_.platform(); platform == "cuda" || platform == "rocm") {
    static absl::NoDestructor<nccl::Cliques> without_cluster(KeyValueStore(), /*is_one_machine=*/true);
    const absl::StatusOr<nccl::Library>& library = nccl::Library::Get(platform);
    KILN_RETURN_IF_ERROR(library.status());
    return nccl::MakeCommunicator(*library, cluster_ != nullptr ? cluster_->cliques() : *without_cluster,
                                  terms, participants);
  }
  if (!spans_processes_) return collectives::MakeHostCommunicator(terms, nullptr, nullptr);
  KILN_ASSIGN_OR_RETURN(collectives::Network* const network, cluster_->network());
  // Within a machine a transfer is the cores' own work, so nothing could overlap with it.
  const bool overlaps =
      first_local_.is_host() && !std::ranges::all_of(members_, [&](const TeamMember& member) {
        return cluster_->SharesMachineWith(member.process);
      });
  return collectives::MakeHostCommunicator(terms, network, overlaps ? &cluster_->background() : nullptr);
}

}  // namespace kiln
