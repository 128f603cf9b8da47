#include "xla/runtime/collectives/testing/fakes.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/log/check.h"
#include "xla/base/status.h"

namespace kiln::collectives {
namespace {

// Queues of bytes, by name.
class Mailboxes {
 public:
  void Send(const std::string& box, const void* data, size_t size) {
    const std::lock_guard lock(mutex_);
    boxes_[box].emplace_back(static_cast<const char*>(data), size);
    arrived_.notify_all();
  }

  absl::StatusOr<std::string> Receive(const std::string& box, absl::Duration timeout, bool removes = true) {
    std::unique_lock lock(mutex_);
    std::deque<std::string>& letters = boxes_[box];
    const auto has_mail = [&] { return !letters.empty(); };
    if (!arrived_.wait_for(lock, absl::ToChronoNanoseconds(std::min(timeout, absl::Hours(1))), has_mail)) {
      return absl::DeadlineExceededError(box);
    }
    std::string letter = letters.front();
    if (removes) letters.pop_front();
    return letter;
  }

 private:
  std::mutex mutex_;
  std::condition_variable arrived_;
  std::map<std::string, std::deque<std::string>> boxes_;
};

class FakeNetwork final : public Network {
 public:
  FakeNetwork(int process, std::shared_ptr<Mailboxes> mail, int64_t& bytes_sent)
      : process_(process), mail_(std::move(mail)), bytes_sent_(bytes_sent) {}

  absl::Status Exchange(absl::Span<const Letter> sent, absl::Span<const Letter> received, uint64_t signature,
                        const RunTerms& terms) override {
    CHECK(std::ranges::is_sorted(sent, {}, &Letter::process) &&
          std::ranges::is_sorted(received, {}, &Letter::process));
    for (const Letter& letter : sent) {
      mail_->Send(absl::StrCat(process_, ">", letter.process, ":", signature), letter.data, letter.size);
      bytes_sent_ += letter.size;
    }
    for (const Letter& letter : received) {
      KILN_ASSIGN_OR_RETURN(
          const std::string bytes,
          mail_->Receive(absl::StrCat(letter.process, ">", process_, ":", signature), terms.timeout));
      CHECK_EQ(std::ssize(bytes), letter.size);
      std::memcpy(letter.data, bytes.data(), letter.size);
    }
    return absl::OkStatus();
  }

  void Fail(const absl::Status&) override {}

 private:
  const int process_;
  const std::shared_ptr<Mailboxes> mail_;
  int64_t& bytes_sent_;
};

struct Rank {
  std::string Box(int from, int to) const { return absl::StrCat(id, ":", from, ">", to); }

  std::string id;
  int size, rank;
  std::atomic<bool> is_aborted = false;
};

// As NCCL's communicators do, it lasts until the process ends.
Rank* NewRank(const char* id, int size, int rank) {
  static std::mutex mutex;
  static absl::NoDestructor<std::deque<Rank>> ranks;
  const std::lock_guard lock(mutex);
  return &ranks->emplace_back(id, size, rank);
}

Mailboxes& NcclMail() {
  static absl::NoDestructor<Mailboxes> mail;
  return *mail;
}

// What the open group will do on each stream: all its sends, and then its receives.
struct Batch {
  std::vector<std::function<void()>> sends, receives;
};
thread_local std::map<void*, Batch> open_group;
thread_local bool is_in_group = false;

Rank& RankOf(nccl::Comm comm) { return *reinterpret_cast<Rank*>(comm); }

int Send(const void* from, size_t size, nccl::Type, int target, nccl::Comm comm, void* stream) {
  CHECK(is_in_group);
  const Rank& rank = RankOf(comm);
  open_group[stream].sends.emplace_back(
      [=, &rank] { NcclMail().Send(rank.Box(rank.rank, target), from, size); });
  return 0;
}

void Receive(size_t size, int source, nccl::Comm comm, void* stream,
             const std::function<void(const std::string&)>& use) {
  const Rank& rank = RankOf(comm);
  open_group[stream].receives.emplace_back([=, &rank] {
    while (!rank.is_aborted) {
      const absl::StatusOr<std::string> bytes =
          NcclMail().Receive(rank.Box(source, rank.rank), absl::Milliseconds(10));
      if (bytes.ok() && bytes->size() == size) return use(*bytes);
    }
  });
}

int Recv(void* to, size_t size, nccl::Type, int source, nccl::Comm comm, void* stream) {
  Receive(size, source, comm, stream, [=](const std::string& bytes) { std::memcpy(to, bytes.data(), size); });
  return 0;
}

int AllGather(const void* from, void* to, size_t size, nccl::Type type, nccl::Comm comm, void* stream) {
  CHECK(type == nccl::Type::kU8);
  for (int peer = 0; peer < RankOf(comm).size; ++peer) {
    Send(from, size, type, peer, comm, stream);
    Recv(static_cast<char*>(to) + peer * size, size, type, peer, comm, stream);
  }
  return 0;
}

template <bool kScatters>
int Reduce(const void* from, void* to, size_t count, nccl::Type type, nccl::Reduction reduction,
           nccl::Comm comm, void* stream) {
  CHECK(type == nccl::Type::kS32);
  for (int peer = 0; peer < RankOf(comm).size; ++peer) {
    Send(static_cast<const int32_t*>(from) + (kScatters ? peer * count : 0), 4 * count, type, peer, comm,
         stream);
    Receive(4 * count, peer, comm, stream, [=](const std::string& bytes) {
      for (size_t i = 0; i < count; ++i) {
        int32_t value, &total = static_cast<int32_t*>(to)[i];
        std::memcpy(&value, &bytes[4 * i], 4);
        const int32_t by_reduction[] = {total + value, 0, std::max(total, value), std::min(total, value)};
        total = peer == 0 ? value : by_reduction[static_cast<int>(reduction)];
      }
    });
  }
  return 0;
}

int GroupEnd() {
  is_in_group = false;
  for (auto& [stream, batch] : std::exchange(open_group, {})) {
    CHECK_OK(static_cast<Stream*>(stream)->Emulate([batch] {
      for (const auto& send : batch.sends) send();
      for (const auto& receive : batch.receives) receive();
      return absl::OkStatus();
    }));
  }
  return 0;
}

}  // namespace

KeyValueStore MakeFakeStore() {
  const auto mail = std::make_shared<Mailboxes>();
  return {[mail](std::string_view key, std::string_view value) {
            mail->Send(std::string(key), value.data(), value.size());
            return absl::OkStatus();
          },
          [mail](std::string_view key, absl::Duration timeout) {
            return mail->Receive(std::string(key), timeout, /*removes=*/false);
          }};
}

std::vector<std::unique_ptr<Network>> MakeFakeNetworks(int count, std::vector<int64_t>& bytes_sent) {
  const auto mail = std::make_shared<Mailboxes>();
  bytes_sent.assign(count, 0);
  std::vector<std::unique_ptr<Network>> networks(count);
  for (int i = 0; i < count; ++i) networks[i] = std::make_unique<FakeNetwork>(i, mail, bytes_sent[i]);
  return networks;
}

const nccl::Library& FakeNccl() {
  static constexpr nccl::Library kLibrary{
      .GetErrorString = [](int) { return "fake"; },
      .AllGather = AllGather,
      .AllReduce = Reduce<false>,
      .CommAbort = [](nccl::Comm comm) { return RankOf(comm).is_aborted = true, 0; },
      .CommGetAsyncError = [](nccl::Comm, int* error) { return *error = 0; },
      .CommInitRank =
          [](nccl::Comm* comm, int size, nccl::UniqueId id, int rank) {
            *comm = reinterpret_cast<nccl::Comm>(NewRank(id.bytes, size, rank));
            return 0;
          },
      .GetUniqueId =
          [](nccl::UniqueId* id) {
            static std::atomic<int> count = 0;
            absl::StrCat(++count).copy(id->bytes, sizeof id->bytes);
            return 0;
          },
      .GroupEnd = GroupEnd,
      .GroupStart = [] { return is_in_group = true, 0; },
      .Recv = Recv,
      .ReduceScatter = Reduce<true>,
      .Send = Send,
  };
  return kLibrary;
}

}  // namespace kiln::collectives
