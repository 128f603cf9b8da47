#include "xla/runtime/collectives/operation.h"

#include <algorithm>

#include "xla/base/status.h"
#include "xla/runtime/collectives/arithmetic.h"
#include "xla/runtime/proto_conversion.h"

namespace kiln::collectives {
namespace {

using Message = proto::CollectiveThunk;

absl::Status ReadGroups(const Message& message, int device_count, Operation& operation) {
  const bool permutes = operation.kind == Message::PERMUTE;
  const bool has_parts =
      !permutes && operation.kind != Message::BROADCAST && operation.kind != Message::ALL_REDUCE;
  std::vector<bool> receives(device_count);
  for (const Message::Group& listed : message.groups()) {
    const Group& group = operation.groups.emplace_back(listed.devices().begin(), listed.devices().end());
    KILN_REQUIRE(permutes ? group.size() == 2
                          : !group.empty() && (!has_parts || group.size() == operation.groups[0].size()),
                 "A collective has a group of ", group.size(), " devices");
    for (size_t i = 0; i < group.size(); ++i) {
      KILN_REQUIRE(group[i] >= 0 && group[i] < device_count, "The program has no device ", group[i]);
      if (permutes && i == 0) continue;
      KILN_REQUIRE(!receives[group[i]], "A collective lists device ", group[i], " twice");
      receives[group[i]] = true;
    }
  }
  for (int device = 0; device < device_count; ++device) {
    if (!receives[device]) operation.left_out.push_back(device);
  }
  KILN_REQUIRE(operation.left_out.empty() || permutes || operation.kind == Message::BROADCAST,
               "A collective leaves out device ", operation.left_out[0]);
  return absl::OkStatus();
}

bool SizesAgree(const Operation& operation, const Operation::Piece& piece) {
  if (operation.groups.empty()) return piece.input_size == piece.output_size;
  const int64_t members = std::ssize(operation.groups[0]), width = ByteWidth(piece.type);
  const bool divides = piece.input_size % (members * width) == 0;
  switch (operation.kind) {
    case Message::ALL_GATHER: return piece.output_size / members == piece.input_size;
    case Message::REDUCE_SCATTER: return divides && piece.output_size == piece.input_size / members;
    case Message::ALL_TO_ALL: return divides && piece.output_size == piece.input_size;
    default: return piece.output_size == piece.input_size;
  }
}

absl::Status ReadPieces(const proto::Thunk& thunk, const proto::Program& program, Operation& operation) {
  const auto& operands = thunk.collective().operands();
  const bool is_ragged = operation.kind == Message::RAGGED_ALL_TO_ALL;
  KILN_REQUIRE(thunk.inputs_size() == operands.size() &&
                   (is_ragged ? operands.size() == kResult && thunk.outputs_size() == 1
                              : thunk.outputs_size() == operands.size()),
               "A collective has the wrong number of buffers");
  const auto input_size = [&](int input) { return program.buffers(thunk.inputs(input)).size(); };
  for (int i = 0; i < thunk.outputs_size(); ++i) {
    KILN_ASSIGN_OR_RETURN(const Shape shape, FromProto(operands[i]));
    const Operation::Piece& piece = operation.pieces.emplace_back(
        Operation::Piece{shape.type, input_size(i), program.buffers(thunk.outputs(i)).size()});
    KILN_REQUIRE(shape.type != ElementType::kToken && shape.byte_size() == piece.input_size &&
                     (is_ragged || SizesAgree(operation, piece)),
                 "The buffers of a collective do not fit its operand ", shape);
    if (operation.reduces() && CombinerOf(shape.type, operation.reduction) == nullptr) {
      return Unimplemented("No collective reduces ", shape.type, " in that way");
    }
    if (is_ragged && shape.rank() > 0) {
      operation.row_size = piece.input_size / std::max<int64_t>(shape.dimensions[0], 1);
    }
  }
  if (!is_ragged) return absl::OkStatus();
  operation.slice_count = input_size(kSendSizes) / int64_t{sizeof(int64_t)};
  KILN_REQUIRE(operation.slice_count % std::ssize(operation.groups[0]) == 0 &&
                   input_size(kInputOffsets) == input_size(kSendSizes) &&
                   input_size(kOutputOffsets) == input_size(kSendSizes) &&
                   thunk.inputs(kInitial) == thunk.outputs(0),
               "The buffers of a ragged all-to-all do not fit each other");
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Operation> Operation::Make(const proto::Thunk& thunk, const proto::Program& program) {
  const Message& message = thunk.collective();
  if (!Message::Kind_IsValid(message.kind())) {
    return Unimplemented("The runtime has no collective of kind ", static_cast<int>(message.kind()));
  }
  Operation operation{.kind = message.kind(),
                      .reduction = message.reduction(),
                      .is_overlapped = message.phase() != Message::WHOLE,
                      .transfer = message.transfer()};
  KILN_RETURN_IF_ERROR(ReadGroups(message, DeviceCount(program), operation));
  KILN_RETURN_IF_ERROR(ReadPieces(thunk, program, operation));
  return operation;
}

int DeviceCount(const proto::Program& program) {
  constexpr int64_t kMostDevices = 1 << 24;  // Bounds the tables that a damaged artifact can ask for.
  const int64_t count =
      int64_t{std::max(program.replica_count(), 1)} * std::max(program.partition_count(), 1);
  return static_cast<int>(std::min(count, kMostDevices));
}

}  // namespace kiln::collectives
