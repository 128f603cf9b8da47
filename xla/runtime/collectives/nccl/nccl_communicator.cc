#include "xla/runtime/collectives/nccl/nccl_communicator.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "xla/base/status.h"
#include "xla/runtime/collectives/calls.h"
#include "xla/runtime/collectives/nccl/watchdog.h"

namespace kiln::nccl {
namespace {

using collectives::Call;
using collectives::Group;
using collectives::Move;
using collectives::Operation;
using collectives::Participant;
using Message = proto::CollectiveThunk;

// The other kinds are sends and receives.
bool IsNative(const Operation& operation) {
  return operation.reduces() || operation.kind == Message::ALL_GATHER;
}

// `type` is real, and one that Operation::Make accepts for a reduction.
Type TypeOf(ElementType type) {
  using enum ElementType;
  constexpr std::array kInNcclOrder = {kS8, kU8, kS32, kU32, kS64, kU64, kF16, kF32, kF64, kBF16};
  return static_cast<Type>(std::ranges::find(kInNcclOrder, type) - kInNcclOrder.begin());
}

Reduction ReductionOf(Message::Reduction reduction) {
  switch (reduction) {
    case Message::PRODUCT: return Reduction::kProduct;
    case Message::MINIMUM: return Reduction::kMinimum;
    case Message::MAXIMUM: return Reduction::kMaximum;
    default: return Reduction::kSum;
  }
}

class NcclCommunicator final : public collectives::Communicator {
 public:
  NcclCommunicator(const Library& library, Cliques& cliques, const collectives::RunTerms& terms,
                   absl::Span<const Participant> participants)
      : library_(library),
        cliques_(cliques),
        terms_(terms),
        participants_(participants.begin(), participants.end()),
        everyone_(participants.size()),
        streams_(participants.size()) {
    std::iota(everyone_.begin(), everyone_.end(), 0);
  }

  absl::Status Connect() {
    for (const int device : everyone_) {
      if (participants_[device].device == nullptr) {
        if (!watchdog_) watchdog_.emplace(cliques_, terms_);
        continue;
      }
      KILN_ASSIGN_OR_RETURN(streams_[device], cliques_.StreamOf(*participants_[device].device));
    }
    if (watchdog_) KILN_RETURN_IF_ERROR(CompareFingerprints());
    for (const Operation* operation : terms_.operations) {
      if (!IsNative(*operation)) {
        KILN_RETURN_IF_ERROR(Connect(everyone_));
        continue;
      }
      for (const Group& group : operation->groups) KILN_RETURN_IF_ERROR(Connect(group));
    }
    return absl::OkStatus();
  }

  absl::Status Start(const Call& call) override {
    const std::lock_guard lock(cliques_.enqueuing());
    KILN_RETURN_IF_ERROR(cliques_.Check());
    std::vector<int> here;
    std::ranges::copy_if(everyone_, std::back_inserter(here),
                         [&](int device) { return call.participants[device].is_here(); });
    Events ready, done;
    for (const int device : here) {
      KILN_ASSIGN_OR_RETURN(ready.emplace_back(), participants_[device].stream->Record());
      KILN_RETURN_IF_ERROR(streams_[device]->WaitFor(ready.back()));
    }
    if (watchdog_) watchdog_->Begin(std::move(ready));
    absl::Status status = library_.ToStatus(library_.GroupStart());
    if (status.ok()) status = IsNative(call.operation) ? EnqueueNative(call) : EnqueueMoves(call);
    status.Update(library_.ToStatus(library_.GroupEnd()));
    for (const int device : here) {
      KILN_ASSIGN_OR_RETURN(done.emplace_back(), streams_[device]->Record());
      pending_[call.operation.transfer].emplace_back(device, done.back());
    }
    if (watchdog_) watchdog_->End(std::move(done));
    return status;
  }

  absl::Status Wait(int transfer) override {
    const auto pending = pending_.extract(transfer);
    if (pending.empty()) return absl::OkStatus();
    for (const auto& [device, done] : pending.mapped()) {
      KILN_RETURN_IF_ERROR(participants_[device].stream->WaitFor(done));
    }
    return absl::OkStatus();
  }

  absl::Status Finish(absl::Status status) override {
    if (watchdog_ && !status.ok()) cliques_.Abort(status);
    while (!pending_.empty()) status.Update(Wait(pending_.begin()->first));
    if (watchdog_) status.Update(Synchronize());
    return status;
  }

 private:
  absl::Status Connect(const Group& group) {
    if (connected_.contains(group) ||
        std::ranges::none_of(group, [&](int device) { return streams_[device] != nullptr; })) {
      return absl::OkStatus();
    }
    std::vector<TeamMember> members;
    for (const int device : group) members.push_back(participants_[device]);
    KILN_ASSIGN_OR_RETURN(connected_[group], cliques_.Find(library_, members, terms_.timeout));
    return absl::OkStatus();
  }

  absl::Status Synchronize() {
    absl::Status status;
    for (const Participant& participant : participants_) {
      if (participant.stream != nullptr) status.Update(participant.stream->Synchronize());
    }
    if (const absl::Status failure = cliques_.Check(); !failure.ok()) return failure;
    return status;
  }

  // NCCL would mix the data of different programs without a word. This collective is alike in all of them.
  absl::Status CompareFingerprints() {
    KILN_RETURN_IF_ERROR(Connect(everyone_));
    constexpr int64_t kSize = sizeof terms_.fingerprint;
    const int64_t count = std::ssize(everyone_);
    std::vector<Participant> participants = participants_;
    std::vector<DeviceMemory> memory;
    std::vector<std::array<void*, 2>> buffers(count);
    uint64_t* gathered = nullptr;
    for (const int device : everyone_) {
      if (streams_[device] == nullptr) continue;
      KILN_ASSIGN_OR_RETURN(
          memory.emplace_back(),
          participants[device].device->memory(MemorySpace::kPinned).Allocate((count + 1) * kSize));
      gathered = static_cast<uint64_t*>(memory.back().get());
      gathered[count] = terms_.fingerprint;
      buffers[device] = {gathered + count, gathered};
      participants[device].buffers = buffers[device].data();
    }
    const Operation gather{.kind = Message::ALL_GATHER,
                           .groups = {everyone_},
                           .pieces = {{ElementType::kU64, kSize, count * kSize}}};
    absl::Status status = collectives::StartOperation(gather, participants, *this);
    status.Update(Wait(gather.transfer));
    status.Update(Synchronize());
    KILN_RETURN_IF_ERROR(status);
    for (const int device : everyone_) {
      if (gathered[device] == terms_.fingerprint) continue;
      return absl::FailedPreconditionError(absl::StrCat(
          "This process and process ", participants_[device].process, " are running different programs"));
    }
    return absl::OkStatus();
  }

  absl::Status EnqueueNative(const Call& call) {
    for (const Group* group : call.groups) {
      const Clique& clique = *connected_.at(*group);
      for (size_t rank = 0; rank < group->size(); ++rank) {
        const Participant& member = call.participants[(*group)[rank]];
        if (!member.is_here()) continue;
        for (size_t piece = 0; piece < call.operation.pieces.size(); ++piece) {
          KILN_RETURN_IF_ERROR(library_.ToStatus(EnqueuePiece(call.operation, piece, member, clique[rank],
                                                              streams_[(*group)[rank]]->native_handle())));
        }
      }
    }
    return absl::OkStatus();
  }

  int EnqueuePiece(const Operation& operation, size_t position, const Participant& member, Comm comm,
                   void* stream) const {
    const Operation::Piece& piece = operation.pieces[position];
    const void* const from = member.buffer(position);
    void* const to = member.buffer(operation.pieces.size() + position);
    if (!operation.reduces()) return library_.AllGather(from, to, piece.input_size, Type::kU8, comm, stream);
    const ElementType type = ComponentType(piece.type);
    const auto reduce = operation.kind == Message::ALL_REDUCE ? library_.AllReduce : library_.ReduceScatter;
    return reduce(from, to, piece.output_size / ByteWidth(type), TypeOf(type),
                  ReductionOf(operation.reduction), comm, stream);
  }

  absl::Status EnqueueMoves(const Call& call) {
    const Clique& clique = *connected_.at(everyone_);
    for (const Move& move : call.moves) {
      const auto [source, from] = move.source;
      for (const auto [target, to] : move.targets) {
        if (source == Move::kZeros || source == target) {
          Stream& stream = *streams_[target];
          KILN_RETURN_IF_ERROR(source == target ? stream.Copy(from, to, move.size)
                                                : stream.Fill(to, 0, move.size));
          continue;
        }
        if (from != nullptr) {
          KILN_RETURN_IF_ERROR(library_.ToStatus(library_.Send(
              from, move.size, Type::kU8, target, clique[source], streams_[source]->native_handle())));
        }
        if (to != nullptr) {
          KILN_RETURN_IF_ERROR(library_.ToStatus(library_.Recv(
              to, move.size, Type::kU8, source, clique[target], streams_[target]->native_handle())));
        }
      }
    }
    return absl::OkStatus();
  }

  const Library& library_;
  Cliques& cliques_;
  const collectives::RunTerms terms_;
  const std::vector<Participant> participants_;
  Group everyone_;
  std::vector<Stream*> streams_;  // For collectives, by device number.
  absl::flat_hash_map<Group, const Clique*> connected_;
  absl::flat_hash_map<int, std::vector<std::pair<int, std::shared_ptr<Event>>>> pending_;  // By transfer.
  std::optional<Watchdog> watchdog_;  // If the run spans processes.
};

}  // namespace

absl::StatusOr<std::unique_ptr<collectives::Communicator>> MakeCommunicator(
    const Library& library, Cliques& cliques, const collectives::RunTerms& terms,
    absl::Span<const Participant> participants) {
  auto communicator = std::make_unique<NcclCommunicator>(library, cliques, terms, participants);
  if (const absl::Status status = communicator->Connect(); !status.ok()) return communicator->Finish(status);
  return communicator;
}

}  // namespace kiln::nccl
