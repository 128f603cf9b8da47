#include "xla/runtime/thunk_sequence.h"

#include <algorithm>
#include <utility>

#include "xla/base/status.h"
#include "xla/runtime/control_thunks.h"
#include "xla/runtime/ffi/custom_call_thunk.h"
#include "xla/runtime/fft/fft_thunk.h"
#include "xla/runtime/kernel_thunks.h"
#include "xla/runtime/onednn/onednn_thunk.h"
#include "xla/runtime/sort/sort_thunks.h"
#include "xla/runtime/trace.h"

namespace kiln {
namespace {

absl::StatusOr<std::unique_ptr<Thunk>> MakeThunk(const proto::Thunk& thunk, ThunkLoader& loader) {
  switch (thunk.kind_case()) {
    case proto::Thunk::kKernel: return MakeKernelThunk(thunk.kernel(), loader.code);
    case proto::Thunk::kCopy: return MakeCopyThunk(thunk, loader.program);
    case proto::Thunk::kSwap: return MakeSwapThunk(thunk, loader.program);
    case proto::Thunk::kLoop: return MakeWhileThunk(thunk, loader);
    case proto::Thunk::kConditional: return MakeConditionalThunk(thunk, loader);
    case proto::Thunk::kConcurrent: return MakeConcurrentThunk(thunk, loader);
    case proto::Thunk::kOnednn: return MakeOneDnnThunk(thunk, loader.program);
    case proto::Thunk::kFft: return MakeFftThunk(thunk.fft());
    case proto::Thunk::kSort: return MakeSortThunk(thunk.sort());
    case proto::Thunk::kTopK: return MakeTopKThunk(thunk.top_k());
    case proto::Thunk::kCustomCall:
      loader.calls_host |= IsHostCallback(thunk.custom_call().target());
      return MakeCustomCallThunk(thunk);
    default: return Unimplemented("The runtime has no thunk of kind ", thunk.kind_case());
  }
}

[[gnu::cold]] absl::Status WithOrigin(const absl::Status& error, std::string_view origin) {
  if (origin.empty()) return error;
  return absl::Status(error.code(), absl::StrCat(error.message(), "\n  in ", origin));
}

}  // namespace

absl::StatusOr<ThunkSequence> ThunkSequence::Make(
    const google::protobuf::RepeatedPtrField<proto::Thunk>& thunks, ThunkLoader& loader) {
  ThunkSequence sequence;
  for (const proto::Thunk& message : thunks) {
    for (const auto* buffers : {&message.inputs(), &message.outputs()}) {
      for (const int32_t buffer : *buffers) {
        if (buffer < 0 || buffer >= loader.program.buffers_size()) {
          return WithOrigin(InvalidArgument("The program has no buffer ", buffer), message.origin());
        }
        sequence.buffers_.push_back(buffer);
      }
    }
    absl::StatusOr<std::unique_ptr<Thunk>> made = MakeThunk(message, loader);
    if (!made.ok()) return WithOrigin(made.status(), message.origin());
    std::unique_ptr<Thunk> thunk = *std::move(made);
    if (loader.program.traced()) thunk = Traced(std::move(thunk), message, loader.program.name());
    if (loader.profile != nullptr) thunk = loader.profile->Timed(std::move(thunk), message);
    const int buffer_count = message.inputs_size() + message.outputs_size();
    loader.argument_count = std::max(loader.argument_count, buffer_count);
    sequence.steps_.push_back({std::move(thunk), buffer_count, message.origin()});
  }
  return sequence;
}

absl::Status ThunkSequence::Execute(RunState& run) const {
  void* const* const addresses = run.addresses;
  void** const arguments = run.arguments;
  const int32_t* next_buffer = buffers_.data();
  const auto is_cancelled = [&] { return run.context.cancelled.load(std::memory_order_relaxed) != 0; };
  for (const Step& step : steps_) {
    if (is_cancelled()) break;
    for (int i = 0; i < step.buffer_count; ++i) arguments[i] = addresses[*next_buffer++];
    if (const absl::Status status = step.thunk->Execute(arguments, run); !status.ok()) {
      return WithOrigin(status, step.origin);
    }
  }
  if (is_cancelled()) return absl::CancelledError("The run was cancelled");
  return absl::OkStatus();
}

}  // namespace kiln
