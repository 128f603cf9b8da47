#include "xla/stream_executor/test_drivers/core.h"

#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_map.h"
#include "xla/base/status.h"
#include "xla/stream_executor/simulated/handles.h"
#include "xla/stream_executor/test_drivers/control.h"

namespace kiln::driver::test {
namespace {

using simulated::Refuse;

constexpr int kUnlinkedDevice = 2;

struct Entry {
  int64_t count = 0;
  int64_t failing_count = 0;
  Result failure = kSuccess;
  void (*body)(void* const*) = nullptr;
};

struct State {
  static State& Get() {
    static absl::NoDestructor<State> state;
    return *state;
  }

  std::mutex mutex;
  bool is_initialized = false;
  std::vector<Context*> contexts;
  absl::flat_hash_map<std::string, Entry> entries;
  std::string refusals;
};

template <typename Use>
auto WithState(Use use) {
  State& state = State::Get();
  const std::lock_guard lock(state.mutex);
  return use(state);
}

int Setting(const char* variable, int fallback) {
  const char* const text = std::getenv(variable);
  return text != nullptr ? std::atoi(text) : fallback;
}

absl::Status Count(std::string_view name) {
  static const bool is_logged = Setting("KILN_TEST_DRIVER_LOG", 0) != 0;
  if (is_logged) std::fputs(absl::StrCat("test driver: ", name, "\n").c_str(), stderr);
  return WithState([&](State& state) {
    Entry& entry = state.entries[name];
    return ++entry.count == entry.failing_count ? Refuse(entry.failure, "The test asked for this")
                                                : absl::OkStatus();
  });
}

}  // namespace

Context* NewContext(Context::Rules rules, DeviceDescription description, int ordinal) {
  description.name = absl::StrCat("Test ", description.target);
  description.ordinal = ordinal;
  description.memory_bytes = 1 << 30;
  return new Context{rules, std::move(description)};
}

absl::StatusOr<Context*> ContextOf(int device) {
  return WithState([&](State& state) -> absl::StatusOr<Context*> {
    if (!state.is_initialized) return Refuse(kNotInitialized, "The driver has not been initialised");
    if (static_cast<size_t>(device) >= state.contexts.size()) {
      return Refuse(kInvalidDevice, "There is no device ", device);
    }
    return state.contexts[device];
  });
}

absl::Status Initialize(unsigned flags) {
  if (flags != 0) return Refuse(kInvalidValue, "The flags must be 0");
  return WithState([](State& state) {
    const int count = std::min(Setting("KILN_TEST_DRIVER_DEVICES", 2), 64);
    while (std::ssize(state.contexts) < count) state.contexts.push_back(MakeContext(state.contexts.size()));
    state.is_initialized = count > 0;
    return state.is_initialized ? absl::OkStatus() : Refuse(kNoDevice, "There is no device");
  });
}

absl::Status GetVersion(int* version) {
  *version = 13000;
  return absl::OkStatus();
}

absl::Status GetDeviceCount(int* count) {
  *count = WithState([](State& state) { return state.contexts.size(); });
  return ContextOf(0).status();
}

absl::Status GetDevice(int* device, int ordinal) { return ContextOf(*device = ordinal).status(); }

absl::Status GetDeviceName(char* name, int size, int device) {
  KILN_ASSIGN_OR_RETURN(const Context* const context, ContextOf(device));
  std::snprintf(name, size, "%s", context->description.name.c_str());
  return absl::OkStatus();
}

absl::Status GetDeviceMemory(size_t* bytes, int device) {
  KILN_ASSIGN_OR_RETURN(const Context* const context, ContextOf(device));
  *bytes = context->description.memory_bytes;
  return absl::OkStatus();
}

absl::Status CanAccessPeer(int* can_access, int device, int peer) {
  *can_access = device != peer && device != kUnlinkedDevice && peer != kUnlinkedDevice;
  KILN_RETURN_IF_ERROR(ContextOf(device).status());
  return ContextOf(peer).status();
}

absl::Status GetPointerAttribute(void* value, PointerAttribute attribute, void* address) {
  if (attribute != kDeviceOrdinal) return Refuse(kInvalidValue, "An address has no such attribute");
  KILN_ASSIGN_OR_RETURN(*static_cast<int*>(value), simulated::OrdinalOf(address));
  return absl::OkStatus();
}

absl::Status EnablePeer(const Context& peer) {
  int can_access = 0;
  KILN_RETURN_IF_ERROR(
      CanAccessPeer(&can_access, simulated::CurrentContext()->description.ordinal, peer.description.ordinal));
  return can_access != 0 ? simulated::EnablePeer(peer)
                         : Refuse(kPeerAccessUnsupported, "The devices are not linked");
}

simulated::KernelCode MakeKernel(std::string_view name, int argument_count) {
  const auto run = [name = std::string(name)](const LaunchDimensions&, absl::Span<void* const> arguments) {
    KILN_RETURN_IF_ERROR(Count(name));
    if (const auto body = WithState([&](State& state) { return state.entries[name].body; })) {
      body(arguments.data());
    }
    return absl::OkStatus();
  };
  return {{.registers_per_thread = 128, .static_shared_bytes = 0, .max_threads_per_block = 512},
          std::vector<int64_t>(argument_count, 1),
          run};
}

int CountOccurrences(std::string_view text, std::string_view piece) {
  int count = 0;
  for (size_t at = text.find(piece); at != std::string_view::npos; at = text.find(piece, at + 1)) ++count;
  return count;
}

const char* NameOf(Result result) {
  thread_local std::string name;
  name = absl::StrCat("TEST_ERROR_", static_cast<int>(result));
  return name.c_str();
}

Result& LastError() {
  thread_local Result last = kSuccess;
  return last;
}

Result Intercept(std::string_view name, bool needs_device, absl::FunctionRef<absl::Status()> call) {
  absl::Status status = Count(name);
  const bool is_injected = !status.ok();
  if (status.ok() && (needs_device || simulated::IsInHostFunction())) status = simulated::CheckCaller();
  if (status.ok()) status = call();
  const Result result = simulated::Report(status);
  if (result == kSuccess || result == kNotReady) return result;
  // Only by trying can a program learn of these.
  const bool is_answer =
      result == kOutOfMemory || result == kPeerAccessAlreadyEnabled || result == kTooManyPeers;
  if (!is_injected && !is_answer) {
    WithState([&](State& state) { absl::StrAppend(&state.refusals, name, ": ", status.message(), "\n"); });
  }
  return LastError() = result;
}

extern "C" {

int64_t KilnTestDriverCount(const char* name) {
  return WithState([&](State& state) { return state.entries[name].count; });
}

void KilnTestDriverFail(const char* name, int successes, int result) {
  WithState([&](State& state) {
    Entry& entry = state.entries[name];
    entry.failing_count = entry.count + successes + 1;
    entry.failure = static_cast<Result>(result);
  });
}

const char* KilnTestDriverTakeRefusals() {
  thread_local std::string taken;
  taken = WithState([](State& state) { return std::exchange(state.refusals, {}); });
  return taken.c_str();
}

int64_t KilnTestDriverLiveHandles() { return simulated::LiveHandleCount(); }

void KilnTestDriverDefineKernel(const char* name, void (*body)(void* const*)) {
  WithState([&](State& state) { state.entries[name].body = body; });
}
}

}  // namespace kiln::driver::test
