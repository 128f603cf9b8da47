#include "xla/runtime/collectives/cluster.h"

#include <atomic>
#include <utility>

#include "xla/base/status.h"
#include "xla/runtime/collectives/mpi/mpi_network.h"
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

absl::StatusOr<std::unique_ptr<collectives::Network>> Connect(const Cluster::Setup& setup) {
  if (!setup.has_host_memory) return absl::FailedPreconditionError("This cluster connects only GPUs");
  KILN_ASSIGN_OR_RETURN(mpi::Connection connection,
                        mpi::Connection::Open(setup.process, setup.process_count, setup.store,
                                              setup.mpi_library, setup.timeout));
  return mpi::MakeNetwork(std::move(connection), setup.timeout);
}

}  // namespace

absl::StatusOr<std::shared_ptr<Cluster>> Cluster::Join(Setup setup) {
  KILN_REQUIRE(setup.process >= 0 && setup.process < setup.process_count, "There is no process ",
               setup.process, " among ", setup.process_count);
  KILN_REQUIRE(setup.store.put && setup.store.get, "A cluster needs a key-value store");
  setup.store = WithKeysOfItsOwn(std::move(setup.store));
  absl::StatusOr<std::unique_ptr<collectives::Network>> network = Connect(setup);
  // The processes agree on this error, and can do without a network as long as they do not communicate.
  if (!network.ok() && !absl::IsFailedPrecondition(network.status())) return network.status();
  return std::make_shared<Cluster>(std::move(setup), std::move(network));
}

Cluster::Cluster(Setup setup, absl::StatusOr<std::unique_ptr<collectives::Network>> network)
    : setup_(std::move(setup)), network_(std::move(network)), background_(MakeHostStream()) {}

Cluster::~Cluster() = default;

absl::StatusOr<collectives::Network*> Cluster::network() const {
  if (!network_.ok()) return network_.status();
  return network_->get();
}

}  // namespace kiln
