#include "xla/backends/library_calls.h"

#include "xla/base/status.h"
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

}  // namespace

absl::StatusOr<proto::Thunk> LibraryThunk(const Instruction& instruction) {
  using enum Opcode;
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
  } else {
    return Unimplemented("no precompiled routine runs ", Describe(instruction));
  }
  return thunk;
}

}  // namespace kiln
