#include "xla/runtime/collectives/mpi/connection.h"

#include <unistd.h>

#include <algorithm>
#include <deque>
#include <fstream>
#include <memory>
#include <random>
#include <string>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "xla/base/status.h"
#include "xla/runtime/collectives/machine.h"
#include "xla/runtime/collectives/mpi/launcher.h"

namespace kiln::mpi {
namespace {

constexpr int kNoRank = -1;

// What each process tells the others before MPI starts.
struct Card {
  int pid = 0;
  int rank = kNoRank;  // If MPI is already running.
  std::string nonce;
  std::string error;
};

absl::StatusOr<std::vector<Card>> ExchangeCards(const Card& own, int process, int process_count,
                                                const KeyValueStore& store, absl::Duration timeout) {
  KILN_RETURN_IF_ERROR(store.put(absl::StrCat("card/", process),
                                 absl::StrCat(own.pid, " ", own.rank, " ", own.nonce, " ", own.error)));
  std::vector<Card> cards;
  for (int other = 0; other < process_count; ++other) {
    KILN_ASSIGN_OR_RETURN(const std::string text, store.get(absl::StrCat("card/", other), timeout));
    const std::vector<std::string> parts = absl::StrSplit(text, absl::MaxSplits(' ', 3));
    Card& card = cards.emplace_back();
    KILN_REQUIRE(
        parts.size() == 4 && absl::SimpleAtoi(parts[0], &card.pid) && absl::SimpleAtoi(parts[1], &card.rank),
        "Process ", other, " runs another version of Kiln");
    card.nonce = parts[2];
    if (!parts[3].empty()) {
      return absl::FailedPreconditionError(absl::StrCat("In process ", other, ": ", parts[3]));
    }
    KILN_REQUIRE((card.rank == kNoRank) == (cards[0].rank == kNoRank), "Only one of processes 0 and ", other,
                 " has started MPI itself");
  }
  return cards;
}

// A send that cannot begin, as to a dead process, would otherwise spin for ever. MPI_Init needs it unlimited.
void LimitRetries(const Library& mpi) {
  constexpr int kRetries = 1000;
  int provided, variable, count;
  void* handle;
  if (mpi.T_init_thread(kThreadMultiple, &provided) == 0 &&
      mpi.T_cvar_get_index("MPIR_CVAR_CH4_OFI_MAX_EAGAIN_RETRY", &variable) == 0 &&
      mpi.T_cvar_handle_alloc(variable, nullptr, &handle, &count) == 0) {
    mpi.T_cvar_write(handle, &kRetries);
  }
}

// A failed MPI_Init ends the process. A session does the same work beforehand, and returns its errors.
absl::Status OpenSession(const Library& mpi) {
  if (mpi.Session_init == nullptr) return absl::OkStatus();
  int info, session;
  KILN_RETURN_IF_ERROR(mpi.ToStatus(mpi.Info_create(&info)));
  KILN_RETURN_IF_ERROR(mpi.ToStatus(mpi.Info_set(info, "thread_level", "MPI_THREAD_MULTIPLE")));
  return mpi.ToStatus(mpi.Session_init(info, kErrorsReturn, &session));
}

absl::Status Start(Connection& connection, bool is_running) {
  const Library& mpi = connection.library;
  // MPICH takes a broken connection for fatal. In the world itself it then only asks its launcher to end the
  // job, and returns the error. In any other communicator it exits.
  connection.comm = kWorld;
  if (!is_running) KILN_RETURN_IF_ERROR(OpenSession(mpi));
  int provided;
  KILN_RETURN_IF_ERROR(mpi.ToStatus(is_running
                                        ? mpi.Comm_dup(kWorld, &connection.comm)
                                        : mpi.Init_thread(nullptr, nullptr, kThreadMultiple, &provided)));
  KILN_RETURN_IF_ERROR(mpi.ToStatus(mpi.Comm_set_errhandler(connection.comm, kErrorsReturn)));
  if (!is_running) LimitRetries(mpi);
  int* bound = nullptr;
  int found = 0;
  mpi.Comm_get_attr(kWorld, kTagUpperBound, static_cast<void*>(&bound), &found);
  connection.largest_tag = found != 0 ? *bound : 32767;  // The least that the standard allows.
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Connection> Connection::Open(int process, absl::Span<const int> machines,
                                            const KeyValueStore& store, std::string_view library_path,
                                            absl::Duration timeout) {
  // Merely loading UCX, which MPICH links, would otherwise take over the process's signals.
  std::deque<collectives::ScopedVariable> variables;
  variables.emplace_back("UCX_ERROR_SIGNALS", "", /*yields=*/true);
  variables.emplace_back("UCX_DEBUG_SIGNO", "0", /*yields=*/true);
  const absl::StatusOr<Library> library = Library::Load(library_path);

  std::random_device random;
  Card own{getpid(), kNoRank, absl::StrCat(random(), random()), std::string(library.status().message())};
  int is_running = 0;
  if (library.ok()) library->Initialized(&is_running);
  if (is_running != 0) library->Comm_rank(kWorld, &own.rank);
  KILN_ASSIGN_OR_RETURN(const std::vector<Card> cards,
                        ExchangeCards(own, process, static_cast<int>(machines.size()), store, timeout));

  // Shared with the thread that starts MPI, which may outlive this call.
  const auto started = std::make_shared<std::pair<Connection, absl::Status>>();
  Connection& connection = started->first = {.library = *library, .process = process};
  for (int other = 0; other < std::ssize(cards); ++other) {
    connection.peers.push_back({is_running != 0 ? cards[other].rank : other,
                                machines[other] == machines[process] ? cards[other].pid : 0});
  }

  // Of MPICH's two network modules, only libfabric's reports a letter that was cut short.
  const bool is_one_machine = std::ranges::max(machines) == 0;
  variables.emplace_back("MPIR_CVAR_CH4_NETMOD", "ofi", /*yields=*/!is_one_machine);
  if (is_one_machine) {
    variables.emplace_back("FI_PROVIDER", "tcp");
    variables.emplace_back("FI_TCP_IFACE", "lo");
    variables.emplace_back("UCX_TLS", "self,sm");  // For a build that has only the other module.
  }
  KILN_RETURN_IF_ERROR(
      Launch({"kiln" + cards[0].nonce, process, machines}, store, timeout,
             [started, is_running] { started->second = Start(started->first, is_running != 0); }));
  KILN_RETURN_IF_ERROR(started->second);
  return connection;
}

void UnlinkSharedMemory() {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    const size_t start = line.find(" /dev/shm/mpich_");
    if (start != std::string::npos) unlink(line.c_str() + start + 1);
  }
}

}  // namespace kiln::mpi
