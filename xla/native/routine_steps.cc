#include "xla/native/routine_steps.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "xla/base/status.h"
#include "xla/native/support/abi.h"
#include "xla/runtime/builtin/builtin_call.h"
#include "xla/runtime/proto_conversion.h"
#include "xla/runtime/sort/stable_order.h"

namespace kiln::native {
namespace {

absl::StatusOr<RoutineStep> FftStep(const proto::FftThunk& fft) {
  KILN_ASSIGN_OR_RETURN(const Shape signal, FromProto(fft.signal()));
  if (signal.rank() > FftCall::kMostDimensions) {
    return Unimplemented("native output cannot transform ", signal);
  }
  FftCall call{.rank = signal.rank(),
               .axis_count = fft.axes_size(),
               .is_real = !IsComplex(signal.type),
               .is_double = ComponentType(signal.type) == ElementType::kF64,
               .inverse = fft.inverse(),
               .threaded = !fft.single_threaded()};
  std::ranges::copy(signal.dimensions, call.dimensions);
  std::ranges::copy(fft.axes(), call.axes);
  return RoutineStep{
      .symbol = "kiln_fft", .description = BytesOfStruct(call), .preparation = "kiln_prepare_fft"};
}

int64_t RowCount(const Shape& shape) {
  return Product(DimensionSpan(shape.dimensions).first(shape.rank() - 1));
}

// Workers that help with a single row hold no scratch.
RoutineStep RowStep(std::string_view symbol, std::string description, const Shape& keys) {
  const int64_t scratch = sort::MostSortScratch(keys.dimensions.back(), ByteWidth(keys.type));
  return {symbol, std::move(description), scratch, RowCount(keys) > 1 ? scratch : 0};
}

absl::StatusOr<RoutineStep> SortStep(const proto::SortThunk& sort) {
  KILN_ASSIGN_OR_RETURN(const Shape keys, FromProto(sort.operands(0)));
  if (sort.operands_size() > SortCall::kMostOperands || keys.dimensions.back() > int64_t{1} << 32) {
    return Unimplemented("native output cannot sort ", sort.operands_size(), " arrays by ", keys);
  }
  SortCall call{RowCount(keys), keys.dimensions.back(), sort.operands_size()};
  for (int i = 0; i < sort.operands_size(); ++i) {
    KILN_ASSIGN_OR_RETURN(const Shape operand, FromProto(sort.operands(i)));
    call.element_sizes[i] = ByteWidth(operand.type);
  }
  return RowStep("kiln_sort", BytesOfStruct(call), keys);
}

absl::StatusOr<RoutineStep> TopKStep(const proto::TopKThunk& top_k) {
  KILN_ASSIGN_OR_RETURN(const Shape keys, FromProto(top_k.operand()));
  const TopKCall call{IsUnsigned(keys.type),  IsFloat(keys.type), ByteWidth(keys.type), RowCount(keys),
                      keys.dimensions.back(), top_k.k(),          top_k.largest()};
  return RowStep("kiln_top_k", BytesOfStruct(call), keys);
}

absl::StatusOr<RoutineStep> CustomStep(const proto::CustomCallThunk& call) {
  if (absl::StrContains(call.target(), "python") && call.target().ends_with("callback")) {
    return Unimplemented("native output cannot call back into Python, as ", call.target(), " does");
  }
  if (!IsBuiltinTarget(call.target())) {
    return Unimplemented("native output has no routine for ", call.target());
  }
  KILN_ASSIGN_OR_RETURN(BuiltinCall builtin, DescribeBuiltinCall(call));
  return RoutineStep{builtin.symbol, std::move(builtin.description), builtin.caller_scratch,
                     builtin.worker_scratch};
}

}  // namespace

absl::StatusOr<RoutineStep> RoutineStepOf(const proto::Thunk& thunk) {
  switch (thunk.kind_case()) {
    case proto::Thunk::kFft: return FftStep(thunk.fft());
    case proto::Thunk::kSort: return SortStep(thunk.sort());
    case proto::Thunk::kTopK: return TopKStep(thunk.top_k());
    case proto::Thunk::kCustomCall: return CustomStep(thunk.custom_call());
    default: return Unimplemented("native output cannot run ", KindText(thunk));
  }
}

}  // namespace kiln::native
