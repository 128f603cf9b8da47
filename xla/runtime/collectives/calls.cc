#include "xla/runtime/collectives/calls.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>
#include <vector>

#include "xla/base/status.h"

namespace kiln::collectives {
namespace {

using Message = proto::CollectiveThunk;

absl::StatusOr<Call> CallOfGroupsHere(const Operation& operation,
                                      absl::Span<const Participant> participants) {
  Call call{operation, participants};
  for (const Group& group : operation.groups) {
    const auto here = std::ranges::find_if(group, [&](int device) { return participants[device].is_here(); });
    if (here == group.end()) continue;
    for (const int device : group) {
      if (participants[device].is_here() || participants[device].device == nullptr) continue;
      return absl::FailedPreconditionError(absl::StrCat(
          "Device ", *here, " reached a collective that device ", device,
          " of its group does not: they took different branches, or left a loop at different times"));
    }
    call.groups.push_back(&group);
  }
  return call;
}

// Adds a move, less the targets that it reaches without this process.
void AddMove(Call& call, int source, std::byte* from, absl::Span<const int> targets, size_t output,
             int64_t offset, int64_t size) {
  Move move{{source, from}, {}, size};
  for (const int target : targets) {
    const Participant& receiver = call.participants[target];
    if (from != nullptr || receiver.is_here()) {
      move.targets.push_back({target, receiver.buffer(output, offset)});
    }
  }
  if (size > 0 && !move.targets.empty()) call.moves.push_back(std::move(move));
}

void AddMovesOfPiece(Call& call, size_t input) {
  const Operation& operation = call.operation;
  const size_t output = operation.pieces.size() + input;
  const int64_t size = operation.pieces[input].input_size;
  AddMove(call, Move::kZeros, nullptr, operation.left_out, output, 0, size);
  for (const Group* group : call.groups) {
    const absl::Span<const int> members = *group;
    const int64_t count = std::ssize(members);
    const auto send = [&](int64_t rank, int64_t from, absl::Span<const int> targets, int64_t to,
                          int64_t bytes) {
      AddMove(call, members[rank], call.participants[members[rank]].buffer(input, from), targets, output, to,
              bytes);
    };
    switch (operation.kind) {
      case Message::PERMUTE: send(0, 0, members.subspan(1), 0, size); break;
      case Message::BROADCAST: send(0, 0, members, 0, size); break;
      case Message::ALL_GATHER:
        for (int64_t rank = 0; rank < count; ++rank) send(rank, 0, members, rank * size, size);
        break;
      default:
        for (int64_t rank = 0, part = size / count; rank < count; ++rank) {
          for (int64_t peer = 0; peer < count; ++peer) {
            send(rank, peer * part, members.subspan(peer, 1), rank * part, part);
          }
        }
    }
  }
}

// What one device of a ragged all-to-all sends and receives, in rows. Slice i concerns member i / (slices per
// member) of its group.
struct Slices {
  std::vector<int64_t> sent_offsets, sent_sizes, received_offsets, received_sizes;
};

// Only senders know where their rows go, so an all-to-all of their offsets and sizes comes first.
absl::StatusOr<std::vector<Slices>> ExchangeSlices(const Call& ragged, Communicator& communicator) {
  const int64_t size = ragged.operation.slice_count * int64_t{sizeof(int64_t)};
  Operation exchange = ragged.operation;
  exchange.kind = Message::ALL_TO_ALL;
  exchange.pieces.assign(2, {ElementType::kS64, size, size});
  exchange.is_overlapped = false;
  exchange.signature = ~exchange.signature;
  std::vector<Participant> participants(ragged.participants.begin(), ragged.participants.end());
  std::vector<std::array<void*, 4>> buffers(participants.size());
  std::vector<DeviceMemory> memory(participants.size());
  for (size_t device = 0; device < participants.size(); ++device) {
    Participant& participant = participants[device];
    if (!participant.is_here()) continue;
    KILN_ASSIGN_OR_RETURN(memory[device], participant.device->memory().Allocate(2 * size));
    buffers[device] = {participant.buffer(kOutputOffsets), participant.buffer(kSendSizes),
                       memory[device].get(), static_cast<std::byte*>(memory[device].get()) + size};
    participant.buffers = buffers[device].data();
  }
  absl::Status status = StartOperation(exchange, participants, communicator);
  status.Update(communicator.Wait(exchange.transfer));

  std::vector<Slices> slices(participants.size());
  for (size_t device = 0; device < participants.size(); ++device) {
    const Participant& participant = ragged.participants[device];
    if (!participant.is_here()) continue;
    const auto read = [&](const void* from, std::vector<int64_t>& to) {
      to.resize(ragged.operation.slice_count);
      if (participant.stream != nullptr) {
        return status.Update(participant.stream->Copy(from, to.data(), size));
      }
      std::memcpy(to.data(), from, size);
    };
    read(participant.buffer(kInputOffsets), slices[device].sent_offsets);
    read(participant.buffer(kSendSizes), slices[device].sent_sizes);
    read(buffers[device][2], slices[device].received_offsets);
    read(buffers[device][3], slices[device].received_sizes);
    if (participant.stream != nullptr) status.Update(participant.stream->Synchronize());
  }
  KILN_RETURN_IF_ERROR(status);
  return slices;
}

absl::Status AddRaggedMoves(Call& call, Communicator& communicator) {
  const Operation& operation = call.operation;
  const int64_t row_size = operation.row_size;
  if (row_size == 0 || operation.slice_count == 0) return absl::OkStatus();
  KILN_ASSIGN_OR_RETURN(const std::vector<Slices> slices, ExchangeSlices(call, communicator));
  const auto check = [&](int device, const char* array, int64_t offset, int64_t rows, int64_t bytes) {
    if (rows == 0 || (offset >= 0 && rows > 0 && rows <= bytes / row_size - offset)) return absl::OkStatus();
    return absl::OutOfRangeError(absl::StrCat("A ragged all-to-all names ", rows, " rows from row ", offset,
                                              " of the ", array, " of device ", device, ", which has ",
                                              bytes / row_size));
  };
  for (const Group* group : call.groups) {
    const int64_t per_member = operation.slice_count / std::ssize(*group);
    for (int64_t rank = 0; rank < std::ssize(*group); ++rank) {
      for (int64_t slice = 0; slice < operation.slice_count; ++slice) {
        const int source = (*group)[rank], target = (*group)[slice / per_member];
        int64_t from = 0, to = 0, rows = 0;
        if (call.participants[source].is_here()) {
          from = slices[source].sent_offsets[slice];
          rows = slices[source].sent_sizes[slice];
          KILN_RETURN_IF_ERROR(check(source, "input", from, rows, operation.pieces[0].input_size));
        }
        if (call.participants[target].is_here()) {
          const int64_t received = rank * per_member + slice % per_member;
          to = slices[target].received_offsets[received];
          rows = slices[target].received_sizes[received];
          KILN_RETURN_IF_ERROR(check(target, "output", to, rows, operation.pieces[0].output_size));
        }
        if (rows == 0) continue;
        AddMove(call, source, call.participants[source].buffer(kRows, from * row_size), {target}, kResult,
                to * row_size, rows * row_size);
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status StartOperation(const Operation& operation, absl::Span<const Participant> participants,
                            Communicator& communicator) {
  KILN_ASSIGN_OR_RETURN(Call call, CallOfGroupsHere(operation, participants));
  if (operation.kind == Message::RAGGED_ALL_TO_ALL) {
    KILN_RETURN_IF_ERROR(AddRaggedMoves(call, communicator));
  } else if (!operation.reduces()) {
    for (size_t piece = 0; piece < operation.pieces.size(); ++piece) AddMovesOfPiece(call, piece);
  }
  return communicator.Start(call);
}

}  // namespace kiln::collectives
