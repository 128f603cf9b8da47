#include "xla/stream_executor/simulated/handles.h"

#include <mutex>

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/cord.h"
#include "absl/strings/numbers.h"
#include "xla/base/status.h"

namespace kiln::driver::simulated {
namespace {

constexpr std::string_view kResultPayload = "kiln/driver_result";

struct LiveHandles {
  static LiveHandles& Get() {
    static absl::NoDestructor<LiveHandles> live;
    return *live;
  }

  std::mutex mutex;
  absl::flat_hash_set<const Handle*> handles;
};

thread_local std::string last_description;

}  // namespace

absl::Status Refusal(Result result, std::string_view description) {
  absl::Status status = absl::InternalError(description);
  status.SetPayload(kResultPayload, absl::Cord(std::string_view(absl::StrCat(static_cast<int>(result)))));
  return status;
}

Result Report(const absl::Status& status) {
  if (status.ok()) return kSuccess;
  last_description = status.message();
  int result = 0;
  const std::string payload(status.GetPayload(kResultPayload).value_or(absl::Cord()));
  return absl::SimpleAtoi(payload, &result) ? static_cast<Result>(result) : kLaunchFailed;
}

const std::string& LastDescription() { return last_description; }

Context*& CurrentContext() {
  thread_local Context* context = nullptr;
  return context;
}

bool& IsInHostFunction() {
  thread_local bool is_in_host_function = false;
  return is_in_host_function;
}

absl::Status CheckCaller() {
  if (IsInHostFunction()) return Refuse(kNotPermitted, "A stream's host function must not call the driver");
  if (CurrentContext() == nullptr) return Refuse(kInvalidContext, "The thread has no current device");
  if (CurrentContext()->has_faulted) return Refuse(kIllegalAddress, "Earlier work on the device has faulted");
  return absl::OkStatus();
}

Handle::Handle() {
  LiveHandles& live = LiveHandles::Get();
  const std::lock_guard lock(live.mutex);
  live.handles.insert(this);
}

Handle::~Handle() {
  LiveHandles& live = LiveHandles::Get();
  const std::lock_guard lock(live.mutex);
  live.handles.erase(this);
}

absl::Status CheckLive(const Handle* handle) {
  LiveHandles& live = LiveHandles::Get();
  const std::lock_guard lock(live.mutex);
  return live.handles.contains(handle) ? absl::OkStatus()
                                       : Refuse(kInvalidHandle, "The handle is null or destroyed");
}

absl::Status CheckCurrent(const Handle* handle) {
  KILN_RETURN_IF_ERROR(CheckLive(handle));
  return handle->context == CurrentContext() ? absl::OkStatus()
                                             : Refuse(kInvalidHandle, "The handle is another device's");
}

int64_t LiveHandleCount() {
  LiveHandles& live = LiveHandles::Get();
  const std::lock_guard lock(live.mutex);
  return std::ssize(live.handles);
}

}  // namespace kiln::driver::simulated
