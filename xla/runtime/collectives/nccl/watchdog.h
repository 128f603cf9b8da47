// A GPU waits for a lost peer without end, unless the host aborts its collectives.
#pragma once

#include <deque>
#include <future>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "xla/runtime/collectives/communicator.h"
#include "xla/runtime/collectives/nccl/cliques.h"

namespace kiln::nccl {

using Events = std::vector<std::shared_ptr<Event>>;

// Aborts the cliques if NCCL reports an error, the run is cancelled, or a collective takes too long.
class Watchdog {
 public:
  Watchdog(Cliques& cliques, const collectives::RunTerms& terms);
  ~Watchdog();

  // A collective's time starts once these events, and the collectives before it, are complete.
  void Begin(Events ready);
  void End(Events done);  // Of the latest to begin, once it is enqueued.

 private:
  struct Watched {
    Events ready, done;
    bool is_enqueued = false;
    absl::Time start = absl::InfiniteFuture();
  };

  absl::Status Inspect();

  Cliques& cliques_;
  const collectives::RunTerms terms_;
  std::mutex mutex_;
  std::deque<Watched> watched_;
  std::promise<void> dismissal_;
  std::jthread thread_;
};

}  // namespace kiln::nccl
