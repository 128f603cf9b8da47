// NCCL's communicators, which are so slow to make and so large that all programs share them.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "xla/runtime/collectives/key_value_store.h"
#include "xla/runtime/collectives/nccl/library.h"
#include "xla/runtime/collectives/team_member.h"

namespace kiln::nccl {

// The communicator of each member of a group. Those of other processes are null.
using Clique = std::vector<Comm>;

// Thread-safe. Communicators last until the process ends, since destroying one waits for its peers.
class Cliques {
 public:
  // Without a store, all members must be this process's.
  Cliques(KeyValueStore store, bool is_one_machine)
      : store_(std::move(store)), is_one_machine_(is_one_machine) {}

  // The processes of `members` must first ask for their cliques in the same order.
  absl::StatusOr<const Clique*> Find(const Library& library, absl::Span<const TeamMember> members,
                                     absl::Duration timeout);
  // All of a device's collectives go on one stream, since those of two cliques may deadlock side by side.
  absl::StatusOr<Stream*> StreamOf(Device& device);
  // Held while a collective is enqueued, so that all streams get them in the same order.
  std::timed_mutex& enqueuing() { return enqueuing_; }

  // The cause of Abort, or an error that NCCL has met since it returned.
  absl::Status Check();
  // Ends all collectives under way, and fails all later ones.
  void Abort(const absl::Status& cause);

 private:
  absl::StatusOr<Clique> Make(const Library& library, absl::Span<const TeamMember> members,
                              absl::Duration timeout) const;

  const KeyValueStore store_;
  const bool is_one_machine_;
  std::timed_mutex enqueuing_;
  std::mutex mutex_;  // Guards the rest.
  const Library* library_ = nullptr;
  std::map<std::vector<std::pair<const Device*, int>>, Clique> cliques_;
  std::map<const Device*, std::unique_ptr<Stream>> streams_;
  absl::Status failure_;
};

}  // namespace kiln::nccl
