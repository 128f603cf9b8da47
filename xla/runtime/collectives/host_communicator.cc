#include "xla/runtime/collectives/host_communicator.h"

#include <algorithm>
#include <cstring>
#include <mutex>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "xla/base/float_control.h"
#include "xla/base/status.h"
#include "xla/base/thread_pool.h"
#include "xla/runtime/collectives/host_plan.h"

namespace kiln::collectives {
namespace {

constexpr int64_t kBytesPerTask =
    32 << 10;  // A source stays in the first cache while it goes to each target.
constexpr int64_t kLeastSharedTraffic = 256 << 10;  // Less is done before another thread could help.
constexpr int64_t kLargestBundledLetter = 8 << 10;

void FillRange(const Fill& fill, int64_t begin) {
  const int64_t end = std::min(begin + kBytesPerTask, fill.size);
  if (fill.sources.size() > 1) return fill.combiner(fill.sources, fill.targets, begin, end);
  for (std::byte* const target : fill.targets) {
    if (fill.sources.empty()) {
      std::memset(target + begin, 0, end - begin);
    } else {
      std::memcpy(target + begin, fill.sources[0] + begin, end - begin);
    }
  }
}

void RunFills(absl::Span<const Fill> fills) {
  absl::InlinedVector<std::pair<const Fill*, int64_t>, 16> tasks;
  int64_t traffic = 0;
  for (const Fill& fill : fills) {
    traffic += fill.size * (std::ssize(fill.sources) + std::ssize(fill.targets));
    for (int64_t begin = 0; begin < fill.size; begin += kBytesPerTask) tasks.emplace_back(&fill, begin);
  }
  const auto run = [&](int64_t task) { FillRange(*tasks[task].first, tasks[task].second); };
  if (traffic >= kLeastSharedTraffic) return ParallelFor(std::ssize(tasks), run);
  for (int64_t task = 0; task < std::ssize(tasks); ++task) run(task);
}

// Letters sorted by process, with the small ones of each process bundled into one.
class Post {
 public:
  explicit Post(std::vector<Letter> letters) : letters_(std::move(letters)) {
    if (letters_.size() < 2) return;
    const auto key = [](const Letter& letter) {
      return std::pair(letter.process, letter.size > kLargestBundledLetter);
    };
    std::vector<Letter> all = std::exchange(letters_, {});
    std::ranges::stable_sort(all, {}, key);
    for (auto first = all.begin(); first != all.end();) {
      const auto last =
          std::find_if(first, all.end(), [&](const Letter& next) { return key(next) != key(*first); });
      if (first->size > kLargestBundledLetter || last == first + 1) {
        letters_.insert(letters_.end(), first, last);
      } else {
        Bundle({first, last});
      }
      first = last;
    }
  }

  absl::Span<const Letter> letters() const { return letters_; }

  void Pack() const {
    for (const auto& [letter, place] : bundled_) std::memcpy(place, letter.data, letter.size);
  }
  void Unpack() const {
    for (const auto& [letter, place] : bundled_) std::memcpy(letter.data, place, letter.size);
  }

 private:
  void Bundle(const std::vector<Letter>& letters) {
    int64_t size = 0;
    for (const Letter& letter : letters) size += letter.size;
    std::byte* place = bundles_.emplace_back(std::make_unique_for_overwrite<std::byte[]>(size)).get();
    letters_.push_back({letters[0].process, place, size});
    for (const Letter& letter : letters) {
      bundled_.emplace_back(letter, std::exchange(place, place + letter.size));
    }
  }

  std::vector<Letter> letters_;
  std::vector<std::unique_ptr<std::byte[]>> bundles_;
  std::vector<std::pair<Letter, std::byte*>> bundled_;
};

class HostCommunicator final : public Communicator {
 public:
  HostCommunicator(const RunTerms& terms, Network* network, Stream* background)
      : terms_(terms), network_(network), background_(background) {}

  absl::Status Start(const Call& call) override {
    for (const Participant& participant : call.participants) {
      if (participant.is_here() && participant.stream != nullptr) {
        KILN_RETURN_IF_ERROR(participant.stream->Synchronize());
      }
    }
    KILN_ASSIGN_OR_RETURN(HostPlan plan, HostPlan::Make(call));
    const uint64_t signature = call.operation.signature;
    const bool has_letters = !plan.rounds[0].sent.empty() || !plan.rounds[0].received.empty();
    if (!has_letters) return Perform(plan, signature);
    if (background_ == nullptr || !call.operation.is_overlapped) {
      KILN_RETURN_IF_ERROR(WaitForAll());  // Letters leave in the program's order.
      return Perform(plan, signature);
    }
    KILN_RETURN_IF_ERROR(background_->Enqueue(
        [this, plan = std::move(plan), signature, control = CurrentFloatControl()]() mutable {
          const ScopedFloatControl float_control(control);
          const absl::Status status = Perform(plan, signature);
          const std::lock_guard lock(mutex_);
          background_status_.Update(status);
        }));
    KILN_ASSIGN_OR_RETURN(pending_[call.operation.transfer], background_->Record());
    return absl::OkStatus();
  }

  absl::Status Wait(int transfer) override {
    const auto pending = pending_.extract(transfer);
    if (pending.empty()) return absl::OkStatus();
    KILN_RETURN_IF_ERROR(pending.mapped()->Wait());
    const std::lock_guard lock(mutex_);
    return background_status_;
  }

  absl::Status Finish(absl::Status status) override {
    if (!status.ok() && network_ != nullptr) network_->Fail(status);
    status.Update(WaitForAll());
    return status;
  }

 private:
  absl::Status WaitForAll() {
    absl::Status status;
    while (!pending_.empty()) status.Update(Wait(pending_.begin()->first));
    return status;
  }

  absl::Status Perform(HostPlan& plan, uint64_t signature) const {
    for (Round& round : plan.rounds) {
      RunFills(round.fills);
      if (round.sent.empty() && round.received.empty()) continue;
      const Post sent(std::move(round.sent)), received(std::move(round.received));
      sent.Pack();
      KILN_RETURN_IF_ERROR(network_->Exchange(sent.letters(), received.letters(), signature, terms_));
      received.Unpack();
    }
    return absl::OkStatus();
  }

  const RunTerms terms_;
  Network* const network_;
  Stream* const background_;
  absl::flat_hash_map<int, std::shared_ptr<Event>> pending_;  // By transfer.
  std::mutex mutex_;
  absl::Status background_status_;
};

}  // namespace

std::unique_ptr<Communicator> MakeHostCommunicator(const RunTerms& terms, Network* network,
                                                   Stream* background) {
  return std::make_unique<HostCommunicator>(terms, network, background);
}

}  // namespace kiln::collectives
