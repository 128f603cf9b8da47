#include "xla/runtime/collectives/nccl/watchdog.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "absl/time/clock.h"
#include "xla/base/status.h"

namespace kiln::nccl {
namespace {

constexpr std::chrono::milliseconds kInterval{50};

bool AreComplete(const Events& events) {
  return std::ranges::all_of(events, [](const std::shared_ptr<Event>& event) { return event->IsComplete(); });
}

}  // namespace

Watchdog::Watchdog(Cliques& cliques, const collectives::RunTerms& terms)
    : cliques_(cliques), terms_(terms), thread_([this, dismissed = dismissal_.get_future()] {
        absl::Status status;
        while (status.ok() && dismissed.wait_for(kInterval) == std::future_status::timeout)
          status = Inspect();
        if (!status.ok()) cliques_.Abort(status);
      }) {}

Watchdog::~Watchdog() { dismissal_.set_value(); }

void Watchdog::Begin(Events ready) {
  const std::lock_guard lock(mutex_);
  watched_.push_back({std::move(ready)});
}

void Watchdog::End(Events done) {
  const std::lock_guard lock(mutex_);
  watched_.back().done = std::move(done);
  watched_.back().is_enqueued = true;
}

absl::Status Watchdog::Inspect() {
  KILN_RETURN_IF_ERROR(cliques_.Check());
  if (terms_.cancelled != nullptr && *terms_.cancelled != 0) {
    return absl::CancelledError("The run was cancelled");
  }
  const std::lock_guard lock(mutex_);
  while (!watched_.empty() && watched_.front().is_enqueued && AreComplete(watched_.front().done)) {
    watched_.pop_front();
  }
  if (watched_.empty() || !AreComplete(watched_.front().ready)) return absl::OkStatus();
  absl::Time& start = watched_.front().start;
  start = std::min(start, absl::Now());
  if (absl::Now() - start < terms_.timeout) return absl::OkStatus();
  return absl::DeadlineExceededError(absl::StrCat(
      "A collective did not finish within ", absl::FormatDuration(terms_.timeout),
      " (--xla_collective_timeout_seconds): another process has died or stalled, or cannot be reached"));
}

}  // namespace kiln::nccl
