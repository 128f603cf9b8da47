#include "xla/runtime/ffi/custom_call_thunk.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/fixed_array.h"
#include "xla/base/status.h"
#include "xla/runtime/ffi/api.h"
#include "xla/runtime/ffi/encoding.h"
#include "xla/runtime/ffi/registry.h"
#include "xla/runtime/proto_conversion.h"
#include "xla/stream_executor/device.h"

namespace kiln {
namespace {

// StableHLO's numbers for the calling conventions.
enum ApiVersion { kUnspecified, kOriginal, kWithStatus, kWithOpaqueAndStatus, kTyped };

constexpr std::string_view kSink = "dce_sink", kSeed = "kiln_random_seed";
constexpr int kInlineBuffers = 12;

struct Signature {
  std::vector<Shape> shapes;  // Of the operands, then the results.
  int operand_count = 0;

  int result_count() const { return static_cast<int>(shapes.size()) - operand_count; }
};

absl::StatusOr<Signature> SignatureOf(const proto::Thunk& thunk) {
  const proto::CustomCallThunk& call = thunk.custom_call();
  if (call.operands_size() != thunk.inputs_size() || call.results_size() != thunk.outputs_size()) {
    return InvalidArgument("The call to ", call.target(), " needs a buffer for each operand and result");
  }
  Signature signature{.operand_count = call.operands_size()};
  for (const auto* shapes : {&call.operands(), &call.results()}) {
    for (const proto::Shape& shape : *shapes) {
      KILN_ASSIGN_OR_RETURN(signature.shapes.emplace_back(), FromProto(shape));
    }
  }
  return signature;
}

bool IsInPlaceCallback(std::string_view target) {
  return target == "xla_buffer_python_cpu_callback" || target == "xla_buffer_python_gpu_callback";
}

// Code that is registered for the emulator may use its buffers at once, since they are in main memory.
absl::Status CatchUpIfEmulated(const RunState& run) {
  return run.device != nullptr && run.device->platform() == "emulator" ? run.stream->Synchronize()
                                                                       : absl::OkStatus();
}

class HandlerThunk final : public Thunk {
 public:
  HandlerThunk(const CustomCallTarget& target, Signature signature, ForeignDictionary attributes,
               bool can_be_captured)
      : target_(target),
        signature_(std::move(signature)),
        attributes_(std::move(attributes)),
        can_be_captured_(can_be_captured) {}

  // The handler sees the buffers' shapes, but no data.
  absl::Status Instantiate() const {
    const std::vector<void*> no_data(signature_.shapes.size());
    ffi::ExecutionContext context{nullptr, {&state_}};
    return Call(target_.instantiate, ffi::Stage::kInstantiate, no_data.data(), context);
  }

  absl::Status Execute(void* const* buffers, RunState& run) const override {
    KILN_RETURN_IF_ERROR(CatchUpIfEmulated(run));
    ffi::State prepared, initialized;
    ffi::ExecutionContext context{&run, {&state_, &prepared, &initialized}};
    KILN_RETURN_IF_ERROR(Call(target_.prepare, ffi::Stage::kPrepare, buffers, context));
    KILN_RETURN_IF_ERROR(Call(target_.initialize, ffi::Stage::kInitialize, buffers, context));
    return Call(target_.execute, ffi::Stage::kExecute, buffers, context);
  }
  bool CanBeCaptured() const override { return can_be_captured_; }

 private:
  absl::Status Call(void* handler, ffi::Stage stage, void* const* data,
                    ffi::ExecutionContext& context) const {
    if (handler == nullptr) return absl::OkStatus();
    absl::FixedArray<ffi::Buffer, kInlineBuffers> buffers(signature_.shapes.size());
    absl::FixedArray<ffi::Buffer*, kInlineBuffers> pointers(buffers.size());
    for (size_t i = 0; i < buffers.size(); ++i) {
      const Shape& shape = signature_.shapes[i];
      buffers[i] = {.type = ffi::DataTypeOf(shape.type),
                    .data = data[i],
                    .rank = shape.rank(),
                    .dimensions = shape.dimensions.data()};
      pointers[i] = &buffers[i];
    }
    const auto values = [&](int first, int count) {
      return ffi::Values{.size = count, .kinds = kinds_.data(), .values = pointers.data() + first};
    };
    ffi::CallFrame frame{.api = &ffi::TheApi(),
                         .context = &context,
                         .stage = stage,
                         .operands = values(0, signature_.operand_count),
                         .results = values(signature_.operand_count, signature_.result_count()),
                         .attributes = encoded_attributes_.get()};
    return ffi::Invoke(handler, frame);
  }

  const CustomCallTarget target_;
  const Signature signature_;
  const std::vector<ffi::ValueKind> kinds_ = std::vector(signature_.shapes.size(), ffi::ValueKind::kBuffer);
  const ForeignDictionary attributes_;
  const ffi::EncodedDictionary encoded_attributes_{attributes_};
  const bool can_be_captured_;
  mutable ffi::State state_;  // Set only by Instantiate.
};

// The conventions from before the FFI.
class FunctionThunk final : public Thunk {
 public:
  FunctionThunk(void* function, const proto::CustomCallThunk& call)
      : function_(function),
        api_version_(call.api_version()),
        opaque_(call.opaque()),
        operand_count_(call.operands_size()),
        has_one_result_(call.results_size() == 1) {}

  absl::Status Execute(void* const* buffers, RunState& run) const override {
    KILN_RETURN_IF_ERROR(CatchUpIfEmulated(run));
    const void* const results = has_one_result_ ? buffers[operand_count_] : buffers + operand_count_;
    std::optional<std::string> failure;  // The layout of XlaCustomCallStatus.
    if (run.stream != nullptr && api_version_ > kOriginal) {
      Call(run.stream->native_handle(), buffers, opaque_.c_str(), opaque_.size(), &failure);
    } else if (run.stream != nullptr) {
      Call(run.stream->native_handle(), buffers, opaque_.c_str(), opaque_.size());
    } else if (api_version_ == kWithOpaqueAndStatus) {
      Call(results, buffers, opaque_.c_str(), opaque_.size(), &failure);
    } else if (api_version_ == kWithStatus) {
      Call(results, buffers, &failure);
    } else {
      Call(results, buffers);
    }
    return failure ? absl::InternalError(absl::StrCat("CustomCall failed: ", *failure)) : absl::OkStatus();
  }

 private:
  template <typename... Arguments>
  void Call(Arguments... arguments) const {
    reinterpret_cast<void (*)(Arguments...)>(function_)(arguments...);
  }

  void* const function_;
  const int api_version_;
  const std::string opaque_;
  const int operand_count_;
  const bool has_one_result_;
};

class HostCallbackThunk final : public Thunk {
 public:
  HostCallbackThunk(int64_t index, bool writes_in_place, Signature signature)
      : index_(index), writes_in_place_(writes_in_place), signature_(std::move(signature)) {}

  absl::Status Execute(void* const* buffers, RunState& run) const override {
    if (!run.context.call_host) {
      return absl::FailedPreconditionError("The program calls back into Python, and was not run from there");
    }
    absl::FixedArray<HostArray, kInlineBuffers> arrays(signature_.shapes.size());
    for (size_t i = 0; i < arrays.size(); ++i) arrays[i] = {&signature_.shapes[i], buffers[i]};
    const absl::Span<const HostArray> all = arrays;
    const ScopedFloatControl float_control(run.caller_float_control);
    return run.context.call_host({index_, writes_in_place_, all.first(signature_.operand_count),
                                  all.subspan(signature_.operand_count)});
  }

 private:
  const int64_t index_;
  const bool writes_in_place_;
  const Signature signature_;
};

// JAX's dce_sink only keeps its operands from being optimised away.
class SinkThunk final : public Thunk {
 public:
  absl::Status Execute(void* const*, RunState&) const override { return absl::OkStatus(); }
  bool CanBeCaptured() const override { return true; }
};

// Seeds StableHLO's stateful `rng`: a key that no earlier call in the process had, and a zero counter.
class SeedThunk final : public Thunk {
 public:
  absl::Status Execute(void* const* buffers, RunState& run) const override {
    static std::atomic<uint64_t> calls = 0;
    const uint64_t state[] = {calls.fetch_add(1, std::memory_order_relaxed), 0};
    if (run.stream != nullptr) {
      KILN_RETURN_IF_ERROR(run.stream->FillWords(buffers[0], 0, 4));
      return run.stream->FillWords(buffers[0], static_cast<uint32_t>(state[0]), 1);
    }
    std::memcpy(buffers[0], state, sizeof(state));
    return absl::OkStatus();
  }
};

absl::StatusOr<int64_t> CallbackIndex(const ForeignDictionary& attributes) {
  const auto index = std::ranges::find(attributes, "index", &ForeignAttribute::name);
  const Literal* const value = index == attributes.end() ? nullptr : std::get_if<Literal>(&index->value);
  if (value == nullptr || !IsInteger(value->shape().type) || value->shape().rank() != 0) {
    return InvalidArgument("A Python callback needs an integer attribute 'index'");
  }
  return value->GetInteger(0);
}

}  // namespace

bool IsHostCallback(std::string_view target) {
  return target == "xla_ffi_python_cpu_callback" || target == "xla_ffi_partitioned_python_cpu_callback" ||
         target == "xla_ffi_python_gpu_callback" || target == "xla_ffi_partitioned_python_gpu_callback" ||
         IsInPlaceCallback(target);
}

bool RunsOnAnyDevice(std::string_view target) { return target == kSink || target == kSeed; }

absl::StatusOr<std::unique_ptr<Thunk>> MakeCustomCallThunk(const proto::Thunk& thunk,
                                                           std::string_view platform) {
  const proto::CustomCallThunk& call = thunk.custom_call();
  KILN_ASSIGN_OR_RETURN(Signature signature, SignatureOf(thunk));
  KILN_ASSIGN_OR_RETURN(ForeignDictionary attributes, FromProto(call.attributes()));
  if (call.target() == kSink) return std::make_unique<SinkThunk>();
  if (call.target() == kSeed && signature.operand_count == 0 &&
      signature.shapes == std::vector<Shape>{{ElementType::kU64, {2}}}) {
    return std::make_unique<SeedThunk>();
  }
  if (IsHostCallback(call.target())) {
    KILN_ASSIGN_OR_RETURN(const int64_t index, CallbackIndex(attributes));
    return std::make_unique<HostCallbackThunk>(index, IsInPlaceCallback(call.target()), std::move(signature));
  }

  KILN_ASSIGN_OR_RETURN(const CustomCallTarget target, FindCustomCallTarget(call.target(), platform));
  if (target.is_typed != (call.api_version() == kTyped)) {
    return InvalidArgument(call.target(), " is called with API version ", call.api_version(),
                           ", but is registered as ",
                           target.is_typed ? "an FFI handler, which needs version 4" : "a plain C function");
  }
  for (const Shape& shape : signature.shapes) {
    if (const int bits = BitWidth(shape.type); bits == 2 || bits == 4) {
      return Unimplemented(call.target(), " would expect the elements of ", shape, " packed into bytes");
    }
  }
  if (!target.is_typed) return std::make_unique<FunctionThunk>(target.execute, call);
  // The earlier stages belong to each run, which a replay would skip.
  const bool can_be_captured = target.prepare == nullptr && target.initialize == nullptr &&
                               (platform == "cuda" || platform == "rocm") &&
                               ffi::AllowsCapture(target.execute);
  auto handler =
      std::make_unique<HandlerThunk>(target, std::move(signature), std::move(attributes), can_be_captured);
  KILN_RETURN_IF_ERROR(handler->Instantiate());
  return handler;
}

}  // namespace kiln
