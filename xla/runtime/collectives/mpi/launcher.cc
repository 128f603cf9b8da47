#include "xla/runtime/collectives/mpi/launcher.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "xla/base/status.h"
#include "xla/runtime/collectives/machine.h"

namespace kiln::mpi {
namespace {

constexpr size_t kLongestValue = 1024;
constexpr std::string_view kDone = "done";  // Kiln's own last line on the socket.

using collectives::ScopedVariable;
using Fields = absl::flat_hash_map<std::string, std::string>;

// "cmd=put key=a value=b"
void ReadFields(std::string_view text, Fields& fields) {
  for (const std::string_view field : absl::StrSplit(text, ' ', absl::SkipEmpty())) {
    const std::pair<std::string, std::string> parts = absl::StrSplit(field, absl::MaxSplits('=', 1));
    fields.insert_or_assign(parts.first, parts.second);
  }
}

void WriteLine(int socket, std::string_view text) {
  const std::string line = absl::StrCat(text, "\n");
  while (send(socket, line.data(), line.size(), MSG_NOSIGNAL) < 0 && errno == EINTR) {
  }
}

class Server {
 public:
  Server(const Job& job, const KeyValueStore& store, absl::Time deadline)
      : job_(job), store_(store), deadline_(deadline) {
    values_["PMI_process_mapping"] = DescribeMachines(job.machines);
  }

  absl::Status Serve(int socket) {
    while (true) {
      KILN_ASSIGN_OR_RETURN(const std::string line, ReadLine(socket));
      if (line == kDone) return absl::OkStatus();
      Fields request;
      ReadFields(line, request);
      KILN_ASSIGN_OR_RETURN(const std::string answer, Answer(request));
      WriteLine(socket, absl::StrCat("cmd=", answer));
    }
  }

 private:
  absl::StatusOr<std::string> ReadLine(int socket) const {
    std::string line;
    for (char next = 0; next != '\n';) {
      if (absl::Now() > deadline_) return absl::DeadlineExceededError("MPI did not start in time");
      pollfd request{.fd = socket, .events = POLLIN};
      if (poll(&request, 1, /*timeout=*/100) <= 0) continue;
      if (read(socket, &next, 1) != 1) return absl::UnavailableError("MPI hung up while it was starting");
      if (next != '\n') line.push_back(next);
    }
    return line;
  }

  absl::StatusOr<std::string> Answer(Fields& request) {
    const std::string command = request["cmd"];
    if (command == "init") return "response_to_init rc=0 pmi_version=1 pmi_subversion=1";
    if (command == "get_maxes") {
      return absl::StrCat("maxes rc=0 kvsname_max=256 keylen_max=64 vallen_max=", kLongestValue);
    }
    if (command == "get_appnum") return "appnum rc=0 appnum=0";
    if (command == "get_my_kvsname") return absl::StrCat("my_kvsname rc=0 kvsname=", job_.name);
    if (command == "get_universe_size") return absl::StrCat("universe_size rc=0 size=", job_.machines.size());
    if (command == "put") {
      absl::StrAppend(&unpublished_, " ", request["key"], "=");
      absl::StrAppend(&unpublished_, request["value"]);
      return "put_result rc=0";
    }
    if (command == "get") {
      const auto found = values_.find(request["key"]);
      return found == values_.end() ? "get_result rc=1 msg=unknown"
                                    : "get_result rc=0 value=" + found->second;
    }
    if (command == "barrier_in") {
      KILN_RETURN_IF_ERROR(ShareValues());
      return "barrier_out rc=0";
    }
    return absl::UnavailableError(absl::StrCat("MPI cannot start: it sent the request '", command, "'"));
  }

  absl::Status ShareValues() {
    const std::string prefix = absl::StrCat(job_.name, "/", barriers_++, "/");
    KILN_RETURN_IF_ERROR(store_.put(absl::StrCat(prefix, job_.process), std::exchange(unpublished_, " ")));
    for (size_t process = 0; process < job_.machines.size(); ++process) {
      const absl::Duration left = std::max(deadline_ - absl::Now(), absl::Milliseconds(1));
      KILN_ASSIGN_OR_RETURN(const std::string published, store_.get(absl::StrCat(prefix, process), left));
      ReadFields(published, values_);
    }
    return absl::OkStatus();
  }

  const Job& job_;
  const KeyValueStore& store_;
  const absl::Time deadline_;
  Fields values_;
  std::string unpublished_ = " ";
  int barriers_ = 0;
};

}  // namespace

absl::Status Launch(const Job& job, const KeyValueStore& store, absl::Duration timeout,
                    absl::AnyInvocable<void() &&> start) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
    return absl::ErrnoToStatus(errno, "Cannot make a socket pair for MPI");
  }
  // These also hide the launcher that really started the process, if there is one.
  const ScopedVariable variables[] = {
      ScopedVariable("PMI_FD", absl::StrCat(ends[1]).c_str()),
      ScopedVariable("PMI_RANK", absl::StrCat(job.process).c_str()),
      ScopedVariable("PMI_SIZE", absl::StrCat(job.machines.size()).c_str()),
      ScopedVariable("MPIR_CVAR_PMI_VERSION", "1"),
      ScopedVariable("PMI_PORT", nullptr),
      ScopedVariable("PMI_SUBVERSION", nullptr),
      ScopedVariable("PMI_SPAWNED", nullptr),
      ScopedVariable("PMIX_NAMESPACE", nullptr),
  };
  std::thread thread([start = std::move(start), socket = ends[1]]() mutable {
    std::move(start)();
    WriteLine(socket, kDone);
  });
  const absl::Status status = Server(job, store, absl::Now() + timeout).Serve(ends[0]);
  // The sockets stay open, for a later request to end the job. That goes unanswered: the caller gets an
  // error.
  if (status.ok()) {
    thread.join();
  } else {
    thread.detach();
  }
  return status;
}

std::string DescribeMachines(absl::Span<const int> machines) {
  struct Block {
    int first_machine, machine_count, processes_each;
  };
  std::vector<Block> blocks;
  for (auto first = machines.begin(); first != machines.end();) {
    const auto last = std::find_if(first, machines.end(), [&](int machine) { return machine != *first; });
    const int count = static_cast<int>(last - first);
    if (!blocks.empty() && blocks.back().processes_each == count &&
        blocks.back().first_machine + blocks.back().machine_count == *first) {
      ++blocks.back().machine_count;
    } else {
      blocks.push_back({*first, 1, count});
    }
    first = last;
  }
  std::string text = "(vector";
  for (const Block& block : blocks) {
    absl::StrAppend(&text, ",(", block.first_machine, ",", block.machine_count, ",", block.processes_each,
                    ")");
  }
  // A machine for each process is slower, but right.
  return text.size() < kLongestValue / 2 ? text + ")" : absl::StrCat("(vector,(0,", machines.size(), ",1))");
}

}  // namespace kiln::mpi
