#include "xla/runtime/collectives/nccl/cliques.h"

#include <algorithm>
#include <chrono>
#include <future>
#include <optional>
#include <string>
#include <thread>
#include <utility>

#include "xla/base/status.h"
#include "xla/runtime/collectives/machine.h"

namespace kiln::nccl {
namespace {

constexpr absl::Duration kLongestWait = absl::Hours(1'000'000);  // The standard clocks have no infinity.

// The first member's process makes the id, and hands it to the others.
absl::StatusOr<UniqueId> AgreeOnId(const Library& library, absl::Span<const TeamMember> members,
                                   const KeyValueStore& store, absl::Duration timeout) {
  std::string key = "nccl";
  for (const TeamMember& member : members) absl::StrAppend(&key, "/", member.id);
  UniqueId id = {};
  if (members[0].device == nullptr) {
    KILN_ASSIGN_OR_RETURN(const std::string bytes, store.get(key, timeout));
    bytes.copy(id.bytes, sizeof id.bytes);
    return id;
  }
  KILN_RETURN_IF_ERROR(library.ToStatus(library.GetUniqueId(&id)));
  if (std::ranges::any_of(members, [](const TeamMember& member) { return member.device == nullptr; })) {
    KILN_RETURN_IF_ERROR(store.put(key, {id.bytes, sizeof id.bytes}));
  }
  return id;
}

absl::StatusOr<Clique> Initialize(const Library& library, absl::Span<const TeamMember> members,
                                  const UniqueId& id) {
  const int size = static_cast<int>(members.size());
  Clique clique(size);
  absl::Status status = library.ToStatus(library.GroupStart());
  for (int rank = 0; rank < size && status.ok(); ++rank) {
    if (members[rank].device == nullptr) continue;
    status = members[rank].device->MakeCurrent();
    if (status.ok()) status = library.ToStatus(library.CommInitRank(&clique[rank], size, id, rank));
  }
  status.Update(library.ToStatus(library.GroupEnd()));
  KILN_RETURN_IF_ERROR(status);
  return clique;
}

}  // namespace

absl::StatusOr<Clique> Cliques::Make(const Library& library, absl::Span<const TeamMember> members,
                                     absl::Duration timeout) const {
  // NCCL listens even within one process, and by default on an outward interface.
  std::optional<collectives::ScopedVariable> interface;
  if (is_one_machine_) interface.emplace("NCCL_SOCKET_IFNAME", "lo");
  KILN_ASSIGN_OR_RETURN(const UniqueId id, AgreeOnId(library, members, store_, timeout));

  // NCCL waits for a missing peer without end, so it does so on a thread that can be left behind.
  std::packaged_task attempt([&library, id, members = std::vector(members.begin(), members.end())] {
    return Initialize(library, members, id);
  });
  std::future<absl::StatusOr<Clique>> clique = attempt.get_future();
  std::thread(std::move(attempt)).detach();
  if (clique.wait_for(absl::ToChronoNanoseconds(std::min(timeout, kLongestWait))) ==
      std::future_status::timeout) {
    return absl::DeadlineExceededError(absl::StrCat("The GPUs did not all connect within ",
                                                    absl::FormatDuration(timeout),
                                                    " (--xla_collective_timeout_seconds)"));
  }
  return clique.get();
}

absl::StatusOr<const Clique*> Cliques::Find(const Library& library, absl::Span<const TeamMember> members,
                                            absl::Duration timeout) {
  std::vector<std::pair<const Device*, int>> key;
  for (const TeamMember& member : members) key.emplace_back(member.device, member.id);
  const std::lock_guard one_maker(enqueuing_);
  {
    const std::lock_guard lock(mutex_);
    KILN_RETURN_IF_ERROR(failure_);
    if (const auto found = cliques_.find(key); found != cliques_.end()) return &found->second;
  }
  KILN_ASSIGN_OR_RETURN(Clique clique, Make(library, members, timeout));
  const std::lock_guard lock(mutex_);
  library_ = &library;
  return &cliques_.emplace(std::move(key), std::move(clique)).first->second;
}

absl::StatusOr<Stream*> Cliques::StreamOf(Device& device) {
  const std::lock_guard lock(mutex_);
  std::unique_ptr<Stream>& stream = streams_[&device];
  if (stream == nullptr) {
    KILN_ASSIGN_OR_RETURN(stream, device.CreateStream(StreamPriority::kHigh));
  }
  return stream.get();
}

absl::Status Cliques::Check() {
  const std::lock_guard lock(mutex_);
  KILN_RETURN_IF_ERROR(failure_);
  for (const auto& [key, clique] : cliques_) {
    for (Comm comm : clique) {
      constexpr int kInProgress = 7;
      int error = 0;
      if (comm != nullptr) library_->CommGetAsyncError(comm, &error);
      if (error != kInProgress) KILN_RETURN_IF_ERROR(library_->ToStatus(error));
    }
  }
  return absl::OkStatus();
}

void Cliques::Abort(const absl::Status& cause) {
  // A thread that is enqueuing may itself be stuck on the peer, and only the abort can free it.
  const std::unique_lock if_possible(enqueuing_, std::chrono::seconds(1));
  const std::lock_guard lock(mutex_);
  if (!failure_.ok()) return;
  failure_ = absl::Status(cause.code(),
                          absl::StrCat("The GPUs can no longer communicate, after this: ", cause.message()));
  if (library_ == nullptr) return;
  // Each abort waits for the others of its clique in this process.
  std::vector<std::jthread> aborts;
  for (const auto& [key, clique] : cliques_) {
    for (Comm comm : clique) {
      if (comm != nullptr) aborts.emplace_back(library_->CommAbort, comm);
    }
  }
}

}  // namespace kiln::nccl
