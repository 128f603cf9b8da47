#include "xla/backends/library_calls.h"

#include <optional>

#include "xla/base/status.h"
#include "xla/hlo/combiners.h"
#include "xla/passes/expand_sort.h"
#include "xla/runtime/proto_conversion.h"

namespace kiln {
namespace {

void DescribeFft(const Instruction& instruction, proto::FftThunk& thunk) {
  const Fft& fft = instruction.get<Fft>();
  const bool inverse = fft.kind == Fft::Kind::kInverse || fft.kind == Fft::Kind::kRealInverse;
  const Shape& signal = inverse ? instruction.shape() : instruction.operands[0].shape();
  *thunk.mutable_signal() = ToProto(signal);
  for (int64_t axis : fft.AxesIn(signal.rank())) thunk.add_axes(axis);
  thunk.set_inverse(inverse);
}

void DescribeTopK(const Instruction& instruction, proto::TopKThunk& thunk) {
  *thunk.mutable_operand() = ToProto(instruction.operands[0].shape());
  thunk.set_k(instruction.get<TopK>().k);
  thunk.set_largest(instruction.get<TopK>().largest);
}

proto::CollectiveThunk::Kind CollectiveKind(Opcode opcode) {
  switch (opcode) {
    case Opcode::kAllReduce: return proto::CollectiveThunk::ALL_REDUCE;
    case Opcode::kAllGather: return proto::CollectiveThunk::ALL_GATHER;
    case Opcode::kReduceScatter: return proto::CollectiveThunk::REDUCE_SCATTER;
    case Opcode::kAllToAll: return proto::CollectiveThunk::ALL_TO_ALL;
    case Opcode::kRaggedAllToAll: return proto::CollectiveThunk::RAGGED_ALL_TO_ALL;
    case Opcode::kCollectivePermute: return proto::CollectiveThunk::PERMUTE;
    default: return proto::CollectiveThunk::BROADCAST;
  }
}

void DescribeCollective(const Step& step, proto::CollectiveThunk& thunk) {
  const Instruction& instruction = *step.instruction;
  thunk.set_kind(CollectiveKind(instruction.opcode));
  if (!instruction.regions.empty()) {
    const std::optional<Opcode> combiner = BinaryOpcodeOf(*instruction.regions[0]);
    if (combiner == Opcode::kMultiply) thunk.set_reduction(proto::CollectiveThunk::PRODUCT);
    if (combiner == Opcode::kMinimum) thunk.set_reduction(proto::CollectiveThunk::MINIMUM);
    if (combiner == Opcode::kMaximum) thunk.set_reduction(proto::CollectiveThunk::MAXIMUM);
  }
  for (const auto& group : instruction.get<Collective>().groups) {
    thunk.add_groups()->mutable_devices()->Add(group.begin(), group.end());
  }
  for (const Value operand : instruction.operands) *thunk.add_operands() = ToProto(operand.shape());
  if (step.phase == Step::Phase::kWhole) return;
  thunk.set_phase(step.phase == Step::Phase::kStart ? proto::CollectiveThunk::START
                                                    : proto::CollectiveThunk::WAIT);
  thunk.set_transfer(step.writes[0] + 1);  // No two that are under way write the same array.
}

}  // namespace

absl::StatusOr<proto::Thunk> LibraryThunk(const Step& step) {
  using enum Opcode;
  const Instruction& instruction = *step.instruction;
  const Opcode opcode = instruction.opcode;
  proto::Thunk thunk;
  if (opcode == kFft) {
    DescribeFft(instruction, *thunk.mutable_fft());
  } else if (opcode == kSort && IsPrimitiveSort(instruction)) {
    for (const Shape& shape : instruction.shapes) *thunk.mutable_sort()->add_operands() = ToProto(shape);
  } else if (opcode == kTopK && IsPrimitiveSort(instruction)) {
    DescribeTopK(instruction, *thunk.mutable_top_k());
  } else if (opcode == kCustomCall) {
    const CustomCall& call = instruction.get<CustomCall>();
    *thunk.mutable_custom_call() =
        DescribeCustomCall(call.target, call.api_version, call.attributes, call.opaque,
                           ShapesOf(instruction.operands), instruction.shapes);
  } else if (IsCollective(opcode)) {
    DescribeCollective(step, *thunk.mutable_collective());
  } else if (opcode == kDeviceNumber) {
    thunk.mutable_device_number();
  } else {
    return Unimplemented("no precompiled routine runs ", Describe(instruction));
  }
  return thunk;
}

}  // namespace kiln
