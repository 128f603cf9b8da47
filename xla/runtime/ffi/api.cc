#include "xla/runtime/ffi/api.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <future>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_map.h"
#include "absl/memory/memory.h"
#include "xla/base/arithmetic.h"
#include "xla/base/fork_safe_mutex.h"
#include "xla/base/status.h"
#include "xla/base/thread_pool.h"
#include "xla/runtime/ffi/registry.h"
#include "xla/stream_executor/host/host_stream.h"
#include "xla/stream_executor/memory_pool.h"

namespace kiln::ffi {

struct Future {
  // The waiter may destroy the future as soon as the value is set, so the promise moves out first.
  void Finish(absl::Status status) { std::promise(std::move(promise)).set_value(std::move(status)); }

  std::promise<absl::Status> promise;
  std::future<absl::Status> outcome = promise.get_future();
};

namespace {

Error* ToError(absl::Status status) { return status.ok() ? nullptr : new Error(std::move(status)); }

absl::Status TakeError(Error* error) {
  return error == nullptr ? absl::OkStatus() : *absl::WrapUnique(error);
}

Error* NotRunning() {
  return ToError(absl::FailedPreconditionError("A handler that is instantiating has no run"));
}

std::string_view View(Text text) { return {text.data, text.size}; }

Error* CreateError(CreateErrorArguments* arguments) {
  // A status without an error has no message either, and the caller has just said that there is one.
  const bool has_code = arguments->code != absl::StatusCode::kOk;
  return new Error(has_code ? arguments->code : absl::StatusCode::kUnknown, arguments->message);
}

void GetErrorMessage(ErrorArguments* arguments) {
  arguments->message = absl::StatusMessageAsCStr(*arguments->error);
}

Error* RegisterHandler(RegisterHandlerArguments* arguments) {
  const auto& [instantiate, prepare, initialize, execute] = arguments->handlers;
  return ToError(RegisterCustomCallTarget(
      View(arguments->name), {true, instantiate, prepare, initialize, execute}, View(arguments->platform)));
}

Error* RegisterType(RegisterTypeArguments* arguments) {
  const absl::StatusOr<int64_t> id = RegisterForeignType(
      View(arguments->name), *arguments->type_id, arguments->info ? arguments->info->deleter : nullptr);
  if (id.ok()) *arguments->type_id = *id;
  return ToError(id.status());
}

Error* GetUserData(UserDataArguments* arguments) {
  if (arguments->context->run == nullptr) return NotRunning();
  for (const auto& [type_id, data] : arguments->context->run->context.user_data) {
    if (type_id != *arguments->type_id) continue;
    arguments->data = data;
    return nullptr;
  }
  return ToError(absl::NotFoundError(
      absl::StrCat("User data with type id ", *arguments->type_id, " not found in execution context")));
}

absl::StatusOr<State*> StateOf(const StateArguments& arguments) {
  const auto stage = static_cast<size_t>(arguments.stage);
  const auto& states = arguments.context->states;
  if (stage < states.size() && states[stage] != nullptr) return states[stage];
  return InvalidArgument("FFI stage ", stage, " has no state here");
}

Error* SetState(StateArguments* arguments) {
  const absl::StatusOr<State*> state = StateOf(*arguments);
  return ToError(state.ok() ? (*state)->Set(*arguments->type_id, arguments->state) : state.status());
}

Error* GetState(StateArguments* arguments) {
  const absl::StatusOr<State*> state = StateOf(*arguments);
  const absl::StatusOr<void*> value = state.ok() ? (*state)->Get(*arguments->type_id) : state.status();
  if (value.ok()) arguments->state = *value;
  return ToError(value.status());
}

Stream* StreamOf(const ExecutionContext* context) {
  return context != nullptr && context->run != nullptr ? context->run->stream : nullptr;
}

Error* GetStream(ContextQuery<void*>* query) {
  if (query->context->run == nullptr) return NotRunning();
  const Stream* const stream = StreamOf(query->context);
  if (stream == nullptr) return ToError(Unimplemented("The host has no platform stream"));
  query->answer = stream->native_handle();
  return nullptr;
}

// The GPU memory that handlers hold, by the address that they were given.
class LentMemory {
 public:
  static LentMemory& Get() {
    static absl::NoDestructor<LentMemory> lent;
    return *lent;
  }

  absl::Status Lend(Stream& stream, AllocateArguments& arguments) {
    constexpr size_t kPoolAlignment = 256;
    MemoryPool* const pool = stream.ordered_memory();
    if (pool == nullptr) {
      return absl::FailedPreconditionError("A handler that is being captured cannot allocate");
    }
    const size_t alignment = std::max(arguments.alignment, kPoolAlignment);
    KILN_ASSIGN_OR_RETURN(DeviceMemory memory, pool->Allocate(arguments.size + alignment - kPoolAlignment));
    arguments.data = reinterpret_cast<void*>(RoundUp(reinterpret_cast<intptr_t>(memory.get()), alignment));
    const std::lock_guard lock(mutex_);
    blocks_[arguments.data] = std::move(memory);
    return absl::OkStatus();
  }

  bool TakeBack(void* data) {
    const std::lock_guard lock(mutex_);
    return blocks_.erase(data) > 0;
  }

 private:
  ForkSafeMutex mutex_;
  absl::flat_hash_map<void*, DeviceMemory> blocks_;
};

Error* Allocate(AllocateArguments* arguments) {
  if (Stream* const stream = StreamOf(arguments->context)) {
    return ToError(LentMemory::Get().Lend(*stream, *arguments));
  }
  const size_t alignment = std::max(arguments->alignment, alignof(std::max_align_t));
  const int error = posix_memalign(&arguments->data, alignment, arguments->size);
  return ToError(absl::ErrnoToStatus(error, absl::StrCat("Cannot allocate ", arguments->size, " bytes")));
}

Error* Free(FreeArguments* arguments) {
  if (!LentMemory::Get().TakeBack(arguments->data)) std::free(arguments->data);
  return nullptr;
}

// A handler may block until its tasks are done, and they may block too, which the pool's workers must never
// do. So tasks go to threads of their own, in turn; those that such a thread schedules run on the spot.
Error* Schedule(ScheduleArguments* arguments) {
  static auto& streams = *[] {
    auto* const result = new std::vector<std::unique_ptr<Stream>>(ThreadCount());
    std::ranges::generate(*result, MakeHostStream);
    return result;
  }();
  static std::atomic<size_t> turn = 0;
  thread_local bool runs_tasks = false;
  if (runs_tasks) {
    arguments->task(arguments->data);
    return nullptr;
  }
  return ToError(streams[turn++ % streams.size()]->Enqueue([task = arguments->task, data = arguments->data] {
    runs_tasks = true;
    SetFloatControl(FloatControl::kProgram);
    task(data);
  }));
}

Error* GetThreadCount(ContextQuery<int64_t*>* query) {
  *query->answer = ThreadCount();
  return nullptr;
}

Error* CreateFuture(FutureArguments* arguments) {
  arguments->future = new Future;
  return nullptr;
}

Error* SetFutureAvailable(FutureArguments* arguments) {
  arguments->future->Finish(absl::OkStatus());
  return nullptr;
}

Error* SetFutureError(FutureArguments* arguments) {
  arguments->future->Finish(TakeError(arguments->error));
  return nullptr;
}

Error* GetRunId(ContextQuery<int64_t>* query) {
  static std::atomic<int64_t> last_id = 0;
  RunState* const run = query->context->run;
  if (run == nullptr) return NotRunning();
  if (run->id == 0) run->id = ++last_id;
  query->answer = run->id;
  return nullptr;
}

Error* GetDeviceOrdinal(ContextQuery<int32_t>* query) {
  if (query->context->run == nullptr) return NotRunning();
  query->answer = query->context->run->context.device_ordinal;
  return nullptr;
}

}  // namespace

State::~State() {
  if (value_ != nullptr) DestroyForeignValue(type_id_, value_);
}

absl::Status State::Set(int64_t type_id, void* value) {
  if (value_ != nullptr) return absl::FailedPreconditionError("The handler's state is already set");
  if (type_id == 0) return InvalidArgument("The type of the handler's state is not registered");
  type_id_ = type_id;
  value_ = value;
  return absl::OkStatus();
}

absl::StatusOr<void*> State::Get(int64_t type_id) const {
  if (value_ == nullptr) return absl::NotFoundError("The handler's state is not set");
  if (type_id != type_id_) {
    return InvalidArgument("The handler's state has type id ", type_id_, ", not ", type_id);
  }
  return value_;
}

const Api& TheApi() {
  static constexpr Api kApi = {
      .create_error = CreateError,
      .get_error_message = GetErrorMessage,
      .destroy_error = [](ErrorArguments* arguments) { delete arguments->error; },
      .register_handler = RegisterHandler,
      .get_stream = GetStream,
      .register_type = RegisterType,
      .get_user_data = GetUserData,
      .set_state = SetState,
      .get_state = GetState,
      .allocate = Allocate,
      .free = Free,
      .schedule = Schedule,
      .get_thread_count = GetThreadCount,
      .create_future = CreateFuture,
      .set_future_available = SetFutureAvailable,
      .set_future_error = SetFutureError,
      .get_run_id = GetRunId,
      .get_device_ordinal = GetDeviceOrdinal,
  };
  return kApi;
}

absl::Status Invoke(void* handler, CallFrame& frame) {
  KILN_RETURN_IF_ERROR(TakeError(reinterpret_cast<Handler>(handler)(&frame)));
  if (frame.future == nullptr) return absl::OkStatus();
  return absl::WrapUnique(std::exchange(frame.future, nullptr))->outcome.get();
}

bool AllowsCapture(void* handler) {
  Metadata metadata;
  MetadataExtension extension{.metadata = &metadata};
  CallFrame frame{.api = &TheApi(), .context = nullptr, .stage = Stage::kExecute};
  frame.header.extensions = &extension;
  return Invoke(handler, frame).ok() && (metadata.traits & kCommandBufferCompatible) != 0;
}

}  // namespace kiln::ffi
