#include "xla/runtime/collectives/cluster.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "xla/base/status.h"
#include "xla/runtime/collectives/machine.h"
#include "xla/runtime/collectives/mpi/mpi_network.h"
#include "xla/runtime/collectives/nccl/cliques.h"
#include "xla/stream_executor/host/host_stream.h"

namespace kiln {
namespace {

// A process may join several clusters, such as one of CPUs and one of GPUs, but all do so in the same order.
KeyValueStore WithKeysOfItsOwn(KeyValueStore store) {
  static std::atomic<int> joined = 0;
  const std::string prefix = absl::StrCat("kiln/cluster/", joined++, "/");
  return {[prefix, put = std::move(store.put)](std::string_view key, std::string_view value) {
            return put(absl::StrCat(prefix, key), value);
          },
          [prefix, get = std::move(store.get)](std::string_view key, absl::Duration timeout) {
            return get(absl::StrCat(prefix, key), timeout);
          }};
}

absl::StatusOr<std::unique_ptr<collectives::Network>> Connect(const Cluster::Setup& setup,
                                                              absl::Span<const int> machines) {
  if (!setup.has_host_memory) return absl::FailedPreconditionError("This cluster connects only GPUs");
  KILN_ASSIGN_OR_RETURN(
      mpi::Connection connection,
      mpi::Connection::Open(setup.process, machines, setup.store, setup.mpi_library, setup.timeout));
  return mpi::MakeNetwork(std::move(connection), setup.timeout);
}

}  // namespace

absl::StatusOr<std::shared_ptr<Cluster>> Cluster::Join(Setup setup) {
  KILN_REQUIRE(setup.process >= 0 && setup.process < setup.process_count, "There is no process ",
               setup.process, " among ", setup.process_count);
  KILN_REQUIRE(setup.store.put && setup.store.get, "A cluster needs a key-value store");
  setup.store = WithKeysOfItsOwn(std::move(setup.store));
  KILN_ASSIGN_OR_RETURN(
      const std::vector<int> machines,
      collectives::FindMachines(setup.process, setup.process_count, setup.store, setup.timeout));
  std::shared_ptr<Cluster> cluster(new Cluster(setup, machines));
  const absl::Status& status = cluster->network_.status();
  // The processes agree on this error, and can do without a network as long as they do not communicate.
  if (!status.ok() && !absl::IsFailedPrecondition(status)) return status;
  return cluster;
}

Cluster::Cluster(const Setup& setup, std::vector<int> machines)
    : process_(setup.process),
      machines_(std::move(machines)),
      network_(Connect(setup, machines_)),
      background_(MakeHostStream()),
      cliques_(std::make_unique<nccl::Cliques>(setup.store, std::ranges::max(machines_) == 0)) {}

Cluster::~Cluster() = default;

absl::StatusOr<collectives::Network*> Cluster::network() const {
  if (!network_.ok()) return network_.status();
  return network_->get();
}

}  // namespace kiln
