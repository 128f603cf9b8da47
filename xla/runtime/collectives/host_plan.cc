#include "xla/runtime/collectives/host_plan.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "xla/base/arithmetic.h"
#include "xla/base/status.h"
#include "xla/stream_executor/host/host_device.h"

namespace kiln::collectives {
namespace {

// Up to this many bytes sent, an all-reduce goes whole to every process, which saves a round trip.
constexpr int64_t kMostBytesInOneRound = 32 << 10;
constexpr int64_t kCacheLine = 64;

using Targets = absl::InlinedVector<std::byte*, 8>;

void PlanMove(const Move& move, absl::Span<const Participant> participants, HostPlan& plan) {
  Fill fill{.size = move.size};
  absl::InlinedVector<int, 8> processes;
  for (const Move::End& target : move.targets) {
    const int process = participants[target.device].process;
    if (target.address != nullptr) {
      fill.targets.push_back(target.address);
    } else if (!absl::c_linear_search(processes, process)) {
      processes.push_back(process);
      plan.rounds[0].sent.push_back({process, move.source.address, move.size});
    }
  }
  const bool arrives = move.source.device != Move::kZeros && move.source.address == nullptr;
  if (arrives) {
    plan.rounds[0].received.push_back(
        {participants[move.source.device].process, fill.targets.back(), move.size});
    fill.sources.push_back(fill.targets.back());
    fill.targets.pop_back();
  } else if (move.source.address != nullptr) {
    fill.sources.push_back(move.source.address);
  }
  if (!fill.targets.empty()) plan.rounds[arrives ? 1 : 0].fills.push_back(std::move(fill));
}

// Plans one group's reduction of one piece. Each element is combined in a fixed order: the members within
// each process, and then the processes, both as the group lists them.
class ReductionPlanner {
 public:
  ReductionPlanner(const Call& call, const Group& group, HostPlan& plan)
      : call_(call), group_(group), plan_(plan) {
    for (const int device : group) {
      const Participant& member = call.participants[device];
      if (member.is_here()) here_.push_back(&member);
      if (!absl::c_linear_search(processes_, member.process)) processes_.push_back(member.process);
    }
  }

  absl::Status Plan(size_t piece) {
    const Operation& operation = call_.operation;
    input_ = piece;
    output_ = operation.pieces.size() + piece;
    combiner_ = CombinerOf(operation.pieces[piece].type, operation.reduction);
    const int64_t size = operation.pieces[piece].output_size;
    if (size == 0) return absl::OkStatus();
    return operation.kind == proto::CollectiveThunk::ALL_REDUCE ? AllReduce(size) : ReduceScatter(size);
  }

 private:
  absl::Status AllReduce(int64_t size) {
    if (processes_.size() == 1) {
      CombineHere(0, size, Outputs(0));
      return absl::OkStatus();
    }
    std::byte* const partial = Partial(0, size, here_[0]->buffer(output_));
    const int64_t count = std::ssize(processes_);
    if (size * (count - 1) <= kMostBytesInOneRound) {
      for (const int owner : processes_) KILN_RETURN_IF_ERROR(ReduceAt(owner, partial, size, Outputs(0)));
      return absl::OkStatus();
    }
    const int64_t share = RoundUp(CeilDivide(size, count), kCacheLine);
    for (int64_t i = 0; i < count && i * share < size; ++i) {
      const int64_t offset = i * share, bytes = std::min(share, size - offset);
      KILN_RETURN_IF_ERROR(ReduceAt(processes_[i], partial + offset, bytes, Outputs(offset)));
      Spread(processes_[i], Outputs(offset), bytes);
    }
    return absl::OkStatus();
  }

  absl::Status ReduceScatter(int64_t size) {
    for (int64_t rank = 0; rank < std::ssize(group_); ++rank) {
      const Participant& owner = call_.participants[group_[rank]];
      std::byte* room = owner.buffer(output_);
      if (processes_.size() == 1) {
        CombineHere(rank * size, size, {room});
        continue;
      }
      if (room == nullptr && here_.size() > 1) {
        KILN_ASSIGN_OR_RETURN(room, Allocate(size));
      }
      KILN_RETURN_IF_ERROR(ReduceAt(owner.process, Partial(rank * size, size, room), size, {room}));
    }
    return absl::OkStatus();
  }

  void CombineHere(int64_t offset, int64_t size, Targets targets) {
    Fill& fill = plan_.rounds[0].fills.emplace_back(Fill{{}, std::move(targets), size, combiner_});
    for (const Participant* member : here_) fill.sources.push_back(member->buffer(input_, offset));
  }

  // This process's contribution, which takes `room` if it comes from several devices.
  std::byte* Partial(int64_t offset, int64_t size, std::byte* room) {
    if (here_.size() == 1) return here_[0]->buffer(input_, offset);
    CombineHere(offset, size, {room});
    return room;
  }

  // The contributions of all processes go to `owner`, which combines them into its `targets`.
  absl::Status ReduceAt(int owner, std::byte* partial, int64_t size, Targets targets) {
    if (owner != process()) {
      plan_.rounds[0].sent.push_back({owner, partial, size});
      return absl::OkStatus();
    }
    Fill fill{{}, std::move(targets), size, combiner_};
    // One contribution can arrive where the outcome goes.
    std::byte* spare = fill.targets.back() == partial ? nullptr : fill.targets.back();
    for (const int peer : processes_) {
      std::byte* contribution = peer == owner ? partial : std::exchange(spare, nullptr);
      if (contribution == nullptr) {
        KILN_ASSIGN_OR_RETURN(contribution, Allocate(size));
      }
      if (peer != owner) plan_.rounds[0].received.push_back({peer, contribution, size});
      fill.sources.push_back(contribution);
    }
    plan_.rounds[1].fills.push_back(std::move(fill));
    return absl::OkStatus();
  }

  // What `owner` has combined goes to the other processes.
  void Spread(int owner, Targets targets, int64_t size) {
    std::byte* const data = targets.back();
    if (owner == process()) {
      for (const int peer : processes_) {
        if (peer != owner) plan_.rounds[1].sent.push_back({peer, data, size});
      }
      return;
    }
    plan_.rounds[1].received.push_back({owner, data, size});
    targets.pop_back();
    if (!targets.empty()) plan_.rounds[2].fills.push_back({{data}, std::move(targets), size});
  }

  Targets Outputs(int64_t offset) const {
    Targets targets;
    for (const Participant* member : here_) targets.push_back(member->buffer(output_, offset));
    return targets;
  }

  absl::StatusOr<std::byte*> Allocate(int64_t size) {
    KILN_ASSIGN_OR_RETURN(plan_.scratch.emplace_back(), HostDevice().memory().Allocate(size));
    return static_cast<std::byte*>(plan_.scratch.back().get());
  }

  int process() const { return here_[0]->process; }

  const Call& call_;
  const Group& group_;
  HostPlan& plan_;
  absl::InlinedVector<const Participant*, 8> here_;
  absl::InlinedVector<int, 8> processes_;
  size_t input_ = 0, output_ = 0;
  Combiner combiner_ = nullptr;
};

}  // namespace

absl::StatusOr<HostPlan> HostPlan::Make(const Call& call) {
  HostPlan plan;
  for (const Move& move : call.moves) PlanMove(move, call.participants, plan);
  if (!call.operation.reduces()) return plan;
  for (const Group* group : call.groups) {
    ReductionPlanner planner(call, *group, plan);
    for (size_t piece = 0; piece < call.operation.pieces.size(); ++piece) {
      KILN_RETURN_IF_ERROR(planner.Plan(piece));
    }
  }
  return plan;
}

}  // namespace kiln::collectives
