#include "xla/runtime/gpu/graph_thunk.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <utility>
#include <vector>

#include "absl/log/log.h"
#include "xla/base/status.h"
#include "xla/stream_executor/command_buffer.h"
#include "xla/stream_executor/device.h"

namespace kiln {
namespace {

// A training loop's buffers take turns among a few addresses, and so do the buffers that a loop swaps.
constexpr size_t kMostGraphs = 4;

void AddBuffers(const proto::Thunk& thunk, std::vector<int32_t>& buffers) {
  buffers.insert(buffers.end(), thunk.inputs().begin(), thunk.inputs().end());
  buffers.insert(buffers.end(), thunk.outputs().begin(), thunk.outputs().end());
  for (const proto::Thunk& inner : thunk.loop().body()) AddBuffers(inner, buffers);
}

// The first run is direct: it lets libraries tune and load, and a program that runs once needs no graph.
// Later runs look for a graph with their addresses. Failing that they make one, or patch the least recently
// used.
class GraphThunk final : public Thunk {
 public:
  GraphThunk(std::vector<int32_t> buffers, absl::AnyInvocable<absl::Status(RunState&) const> execute)
      : buffers_(std::move(buffers)), execute_(std::move(execute)) {}

  absl::Status Execute(void* const*, RunState& run) const override {
    if (run.commands != nullptr) return execute_(run);
    Mode mode = mode_;
    absl::Status failure;
    if (mode == Mode::kReplay) {
      failure = Replay(run);
      if (failure.ok()) return failure;
    }
    // If the fault was the device's or the run's, and not the graph's, it shows again here.
    KILN_RETURN_IF_ERROR(execute_(run));
    if (!failure.ok()) {
      LOG_FIRST_N(WARNING, 1) << "Kiln launches some kernels one by one, because their graph failed: "
                              << failure;
      mode_ = Mode::kDirect;
    } else if (mode == Mode::kFirstRun) {
      mode_.compare_exchange_strong(mode, Mode::kReplay);
    }
    return absl::OkStatus();
  }
  bool CanBeCaptured() const override { return true; }

 private:
  enum class Mode { kFirstRun, kReplay, kDirect };
  struct Graph {
    std::unique_ptr<CommandBuffer> commands;
    std::vector<void*> before, after;  // The addresses of `buffers_`, which swaps change.
    void* spare = nullptr;
  };

  std::vector<void*> Addresses(const RunState& run) const {
    std::vector<void*> addresses(buffers_.size());
    for (size_t i = 0; i < buffers_.size(); ++i) addresses[i] = run.addresses[buffers_[i]];
    return addresses;
  }

  void SetAddresses(const std::vector<void*>& addresses, RunState& run) const {
    for (size_t i = 0; i < buffers_.size(); ++i) run.addresses[buffers_[i]] = addresses[i];
  }

  bool Fits(const Graph& graph, const RunState& run) const {
    return graph.spare == run.spare && std::ranges::equal(buffers_, graph.before, {}, [&](int32_t buffer) {
             return run.addresses[buffer];
           });
  }

  // After an error, nothing has been enqueued and the run is as it was.
  absl::Status Replay(RunState& run) const {
    const std::lock_guard lock(mutex_);
    auto graph = std::ranges::find_if(graphs_, [&](const Graph& candidate) { return Fits(candidate, run); });
    const bool fits = graph != graphs_.end();
    if (!fits) graph = graphs_.size() < kMostGraphs ? graphs_.emplace(graph) : graph - 1;
    if (absl::Status status = fits ? graph->commands->Submit(*run.stream) : Renew(*graph, run);
        !status.ok()) {
      graphs_.erase(graph);
      return status;
    }
    SetAddresses(graph->after, run);
    std::rotate(graphs_.begin(), graph, graph + 1);
    return absl::OkStatus();
  }

  absl::Status Renew(Graph& graph, RunState& run) const {
    graph.before = Addresses(run);
    graph.spare = run.spare;
    if (graph.commands != nullptr) {
      // A library may enqueue other work for other addresses, which a patch cannot follow.
      graph.commands->Rewind();
      if (RecordAndSubmit(graph, run).ok()) return absl::OkStatus();
    }
    KILN_ASSIGN_OR_RETURN(graph.commands, run.device->CreateCommandBuffer());
    return RecordAndSubmit(graph, run);
  }

  absl::Status RecordAndSubmit(Graph& graph, RunState& run) const {
    run.commands = graph.commands.get();
    const absl::Status recorded = execute_(run);
    run.commands = nullptr;
    graph.after = Addresses(run);
    SetAddresses(graph.before, run);
    return recorded.ok() ? graph.commands->Submit(*run.stream) : recorded;
  }

  const std::vector<int32_t> buffers_;
  const absl::AnyInvocable<absl::Status(RunState&) const> execute_;
  mutable std::atomic<Mode> mode_ = Mode::kFirstRun;
  mutable std::mutex mutex_;
  mutable std::vector<Graph> graphs_;  // The most recently used first.
};

}  // namespace

int64_t CommandCount(const proto::Thunk& thunk) {
  if (!thunk.has_loop()) return thunk.has_swap() ? 0 : 1;
  constexpr int64_t kTooMany = kMostLoopCommands + 1;
  int64_t body = 0;
  for (const proto::Thunk& inner : thunk.loop().body()) body += CommandCount(inner);
  return std::min(std::max<int64_t>(body, 1) * std::clamp<int64_t>(thunk.loop().trip_count(), 0, kTooMany),
                  kTooMany);
}

std::unique_ptr<Thunk> MakeGraphThunk(absl::Span<const proto::Thunk* const> messages,
                                      absl::AnyInvocable<absl::Status(RunState&) const> execute) {
  std::vector<int32_t> buffers;
  for (const proto::Thunk* message : messages) AddBuffers(*message, buffers);
  std::ranges::sort(buffers);
  buffers.erase(std::ranges::unique(buffers).begin(), buffers.end());
  return std::make_unique<GraphThunk>(std::move(buffers), std::move(execute));
}

}  // namespace kiln
