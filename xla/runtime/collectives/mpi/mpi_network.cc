// MPI's own collectives neither time out, nor fix the order of a sum, nor notice that two processes disagree.
// So Kiln posts plain messages and polls them, and looks for trouble whenever they are slow to complete.
#include "xla/runtime/collectives/mpi/mpi_network.h"

#include <poll.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <chrono>
#include <mutex>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "xla/base/status.h"

namespace kiln::mpi {
namespace {

using collectives::Letter;
using collectives::RunTerms;
using Clock = std::chrono::steady_clock;
using Letters = absl::Span<const Letter>;

constexpr int64_t kLargestMessage = 1 << 30;  // MPI counts in ints.
constexpr int64_t kLargestPromptExchange = 16 << 10;
// Data moves only while both ends poll. So a wait polls for as long as its letter may take, then dozes.
constexpr std::chrono::microseconds kPatience{2000};
constexpr std::chrono::nanoseconds kPatiencePerByte{10};
constexpr std::chrono::microseconds kLongestDoze{2000};
constexpr std::chrono::milliseconds kTimeToSendNotices{100};
constexpr int kLongestNotice = 1000;
// The low bits of a tag count the exchanges of two processes, and the others come from the signature.
constexpr int kTurns = 4;
constexpr int kNoticeTag = 0;  // No signature gives it.

// Removes the letters of `process` from the front of `letters`.
Letters TakeThoseOf(int process, Letters& letters) {
  size_t count = 0;
  while (count < letters.size() && letters[count].process == process) ++count;
  return std::exchange(letters, letters.subspan(count)).first(count);
}

class MpiNetwork final : public collectives::Network {
 public:
  explicit MpiNetwork(Connection connection)
      : connection_(std::move(connection)), mpi_(connection_.library), peers_(connection_.peers.size()) {
    for (size_t process = 0; process < peers_.size(); ++process) {
      const int pid = connection_.peers[process].pid;
      constexpr int kPidfdOpen = 434;  // On every architecture. Older C libraries do not name it.
      if (pid != 0) peers_[process].life = static_cast<int>(syscall(kPidfdOpen, pid, 0));
    }
  }

  ~MpiNetwork() override {
    for (const Peer& peer : peers_) {
      if (peer.life >= 0) close(peer.life);
    }
  }

  absl::Status Exchange(Letters sent, Letters received, uint64_t signature, const RunTerms& terms) override {
    const std::lock_guard lock(mutex_);
    KILN_RETURN_IF_ERROR(failure_);
    pending_.clear();
    absl::Status status = PostAll(sent, received, signature, terms);
    if (status.ok()) status = AwaitAll(terms);
    // A process that has failed may have freed the memory that these letters were read from.
    if (status.ok()) status = ReadNotice();
    if (!status.ok()) GiveUp(status);
    return status;
  }

  void Fail(const absl::Status& cause) override {
    is_failing_ = true;
    const std::lock_guard lock(mutex_);
    if (failure_.ok()) GiveUp(cause);
  }

 private:
  struct Peer {
    int life = -1;  // Readable once the process has ended.
    int turn = 0;
    int tag = 0;  // Of the current exchange.
  };
  struct Pending {
    Request request;
    int process;
    int64_t size;
    bool is_incoming;
  };

  absl::Status PostAll(Letters sent, Letters received, uint64_t signature, const RunTerms& terms) {
    const uint64_t tags = std::bit_floor(static_cast<uint64_t>(connection_.largest_tag) + 1);
    const int label = static_cast<int>(1 + signature % (tags / kTurns - 1)) * kTurns;
    while (!sent.empty() || !received.empty()) {
      const int process = std::min((sent.empty() ? received : sent)[0].process,
                                   (received.empty() ? sent : received)[0].process);
      const Letters outgoing = TakeThoseOf(process, sent), incoming = TakeThoseOf(process, received);
      Peer& peer = peers_[process];
      peer.turn = (peer.turn + 1) % kTurns;
      peer.tag = label + peer.turn;
      // Empty greetings show when a long transfer can begin, and let a mere sender check the signature too.
      const bool is_prompt = outgoing.size() == 1 && incoming.size() == 1 &&
                             outgoing[0].size + incoming[0].size <= kLargestPromptExchange;
      for (const bool is_incoming : {true, false}) {
        if (!is_prompt) KILN_RETURN_IF_ERROR(Post({process, nullptr, 0}, is_incoming, terms));
        for (const Letter& letter : is_incoming ? incoming : outgoing) {
          KILN_RETURN_IF_ERROR(Post(letter, is_incoming, terms));
        }
      }
    }
    std::ranges::partition(pending_, [](const Pending& each) { return each.size <= kLargestPromptExchange; });
    return absl::OkStatus();
  }

  absl::Status Post(const Letter& letter, bool is_incoming, const RunTerms& terms) {
    const int rank = connection_.peers[letter.process].rank, tag = peers_[letter.process].tag;
    int64_t offset = 0;
    do {
      const int size = static_cast<int>(std::min(letter.size - offset, kLargestMessage));
      std::byte* const data = letter.data + offset;
      Request& request =
          pending_.emplace_back(Pending{kNoRequest, letter.process, size, is_incoming}).request;
      const auto post = [&]() -> absl::StatusOr<bool> {
        const int code = is_incoming ? mpi_.Irecv(data, size, kByte, rank, tag, connection_.comm, &request)
                                     : mpi_.Isend(data, size, kByte, rank, tag, connection_.comm, &request);
        if (code == 0 || mpi_.SaysTryAgain(code)) return code == 0;
        return mpi_.ToStatus(code);
      };
      KILN_RETURN_IF_ERROR(Await(post, letter.process, kPatience, terms));
      offset += size;
    } while (offset < letter.size);
    return absl::OkStatus();
  }

  absl::StatusOr<bool> IsDone(Request& request) const {
    int is_done = 0;
    Envelope envelope;
    for (int attempt = 0; attempt < 8 && is_done == 0; ++attempt) {
      KILN_RETURN_IF_ERROR(mpi_.ToStatus(mpi_.Test(&request, &is_done, &envelope)));
    }
    return is_done != 0;
  }

  absl::Status AwaitAll(const RunTerms& terms) {
    int64_t bytes_left = 0;
    for (const Pending& pending : pending_) bytes_left += pending.size;
    for (Pending& pending : pending_) {
      const bool is_long = pending.size > kLargestPromptExchange;  // The others move side by side with it.
      KILN_RETURN_IF_ERROR(Await([&] { return IsDone(pending.request); }, pending.process,
                                 kPatience + kPatiencePerByte * (is_long ? bytes_left : 0), terms));
      bytes_left -= pending.size;
    }
    return absl::OkStatus();
  }

  // Repeats `attempt`, which depends on `process`, until it returns true.
  absl::Status Await(absl::FunctionRef<absl::StatusOr<bool>()> attempt, int process, Clock::duration patience,
                     const RunTerms& terms) {
    Clock::time_point start;
    for (absl::Status trouble;;) {
      // Trouble counts only after one more look: a process may end just after its last letter.
      const absl::StatusOr<bool> is_done = attempt();
      if (!is_done.ok()) {
        return absl::UnavailableError(
            absl::StrCat("Process ", process, " cannot be reached. ", is_done.status().message()));
      }
      if (*is_done || !trouble.ok()) return *is_done ? absl::OkStatus() : trouble;
      if (start == Clock::time_point()) start = Clock::now();
      const Clock::duration waited = Clock::now() - start;
      if (waited < patience) {
        sched_yield();
        continue;
      }
      KILN_RETURN_IF_ERROR(ReadNotice());
      trouble = FindTrouble(process, absl::FromChrono(waited), terms);
      std::this_thread::sleep_for(std::min<Clock::duration>((waited - patience) / 32, kLongestDoze));
    }
  }

  absl::Status FindTrouble(int process, absl::Duration waited, const RunTerms& terms) {
    if (is_failing_ || (terms.cancelled != nullptr && *terms.cancelled != 0)) {
      return absl::CancelledError("The run was cancelled");
    }
    const Peer& peer = peers_[process];
    // Every letter of this turn has been asked for, so one that is left over has another signature.
    int found = 0;
    Envelope envelope;
    KILN_RETURN_IF_ERROR(mpi_.ToStatus(
        mpi_.Iprobe(connection_.peers[process].rank, kAnyTag, connection_.comm, &found, &envelope)));
    if (found != 0 && envelope.tag != kNoticeTag && envelope.tag % kTurns == peer.turn) {
      return absl::FailedPreconditionError(
          absl::StrCat("Processes ", connection_.process, " and ", process,
                       " are running different programs, or are at different collectives of one"));
    }
    if (pollfd life{.fd = peer.life, .events = POLLIN}; poll(&life, 1, /*timeout=*/0) > 0) {
      return absl::UnavailableError(absl::StrCat("Process ", process, " has ended"));
    }
    if (waited < terms.timeout) return absl::OkStatus();
    return absl::DeadlineExceededError(
        absl::StrCat("Process ", process, " did not answer within ", absl::FormatDuration(terms.timeout),
                     " (--xla_collective_timeout_seconds): it has died or stalled, or cannot be reached"));
  }

  absl::Status ReadNotice() {
    int found = 0;
    Envelope envelope;
    KILN_RETURN_IF_ERROR(
        mpi_.ToStatus(mpi_.Iprobe(kAnySource, kNoticeTag, connection_.comm, &found, &envelope)));
    if (found == 0) return absl::OkStatus();
    Request request;
    char* const text = NewNotice();
    if (mpi_.Irecv(text, kLongestNotice, kByte, envelope.source, kNoticeTag, connection_.comm, &request) ==
        0) {
      IsDone(request).IgnoreError();
    }
    was_told_ = true;
    return absl::AbortedError(text);
  }

  // Never freed, since a request that uses it may never complete.
  static char* NewNotice() { return new char[kLongestNotice + 1](); }

  // MPI is not called again afterwards, and so leaves the buffers of unfinished letters alone.
  void GiveUp(const absl::Status& cause) {
    failure_ = absl::Status(
        cause.code(), absl::StrCat("The processes can no longer communicate, after this: ", cause.message()));
    for (Pending& pending : pending_) {
      if (pending.is_incoming && pending.request != kNoRequest) mpi_.Cancel(&pending.request);
    }
    if (was_told_) return;
    char* const text = NewNotice();
    const int size =
        static_cast<int>(absl::StrCat("Process ", connection_.process, " failed: ", cause.message())
                             .copy(text, kLongestNotice));
    std::vector<Request> requests(peers_.size(), kNoRequest);
    for (int process = 0; process < std::ssize(peers_); ++process) {
      if (process == connection_.process) continue;
      mpi_.Isend(text, size, kByte, connection_.peers[process].rank, kNoticeTag, connection_.comm,
                 &requests[process]);
    }
    const Clock::time_point deadline = Clock::now() + kTimeToSendNotices;
    for (Request& request : requests) {
      while (!IsDone(request).value_or(true) && Clock::now() < deadline) sched_yield();
    }
  }

  const Connection connection_;
  const Library& mpi_;
  std::atomic<bool> is_failing_ = false;
  std::mutex mutex_;
  std::vector<Peer> peers_;
  std::vector<Pending> pending_;
  absl::Status failure_;
  bool was_told_ = false;
};

}  // namespace

absl::StatusOr<std::unique_ptr<collectives::Network>> MakeNetwork(Connection connection,
                                                                  absl::Duration timeout) {
  // MPI connects two processes at their first letter, and a notice of failure must not have to wait for that.
  std::vector<Letter> greetings;
  for (int process = 0; process < std::ssize(connection.peers); ++process) {
    if (process != connection.process) greetings.push_back({process, nullptr, 0});
  }
  auto network = std::make_unique<MpiNetwork>(std::move(connection));
  const absl::Status status = network->Exchange(greetings, greetings, 0, {.timeout = timeout});
  UnlinkSharedMemory();
  KILN_RETURN_IF_ERROR(status);
  return network;
}

}  // namespace kiln::mpi
