#include "xla/runtime/custom/user_kernels.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/container/inlined_vector.h"
#include "xla/base/fork_safe_mutex.h"
#include "xla/base/status.h"
#include "xla/base/thread_pool.h"
#include "xla/runtime/custom/kiln_kernel.h"
#include "xla/runtime/custom/registry.h"
#include "xla/runtime/thunk.h"
#include "xla/stream_executor/device.h"

namespace kiln {
namespace {

constexpr size_t kSizeOfFirstVersion = offsetof(KilnKernel, can_be_captured) + sizeof(int);

// A KernelCall as C sees it.
class CallView : public KilnKernelCall {
 public:
  explicit CallView(const KernelCall& call, void* const* buffers = nullptr, void* native_stream = nullptr)
      : call_(call) {
    for (const std::vector<Shape>* shapes : {&call.operands, &call.results}) {
      for (const Shape& shape : *shapes) {
        // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the names are string literals.
        arrays_.push_back({Name(shape.type).data(), shape.dimensions.data(), shape.rank(),
                           shape.element_count(), buffers != nullptr ? buffers[arrays_.size()] : nullptr});
      }
    }
    static_cast<KilnKernelCall&>(*this) = {
        .size = sizeof(KilnKernelCall),
        .operands = arrays_.data(),
        .operand_count = std::ssize(call.operands),
        .results = arrays_.data() + call.operands.size(),
        .result_count = std::ssize(call.results),
        .scratch = buffers != nullptr && call.Find(kScratchAttribute) ? buffers[arrays_.size()] : nullptr,
        .stream = native_stream,
        .integer = Read<int64_t, &KernelCall::Integer>,
        .number = Read<double, &KernelCall::Number>,
        .text = ReadText,
        .parallel_for = [](int64_t count, void (*task)(void*, int64_t), void* context) {
          ParallelFor(count, [=](int64_t index) { task(context, index); });
        }};
  }

  // Of a function that returned `message`.
  absl::Status Outcome(const char* message, absl::StatusCode code) const {
    return message != nullptr && misuse_.ok() ? absl::Status(code, message) : misuse_;
  }

 private:
  template <typename T, auto kReader>
  static T Read(const KilnKernelCall* call, const char* name, T fallback) {
    const auto& view = static_cast<const CallView&>(*call);
    const absl::StatusOr<T> value = (view.call_.*kReader)(name, fallback);
    if (value.ok()) return *value;
    const std::lock_guard lock(view.mutex_);
    view.misuse_.Update(value.status());
    return fallback;
  }

  // The view is of a whole std::string, or is the fallback itself.
  static const char* ReadText(const KilnKernelCall* call, const char* name, const char* fallback) {
    const std::string_view text = Read<std::string_view, &KernelCall::Text>(call, name, {});
    return text.data() != nullptr ? text.data()
                                  : fallback;  // NOLINT(bugprone-suspicious-stringview-data-usage)
  }

  const KernelCall& call_;
  absl::InlinedVector<KilnKernelArray, 8> arrays_;
  mutable std::mutex mutex_;
  mutable absl::Status misuse_;
};

class UserThunk final : public Thunk {
 public:
  UserThunk(const KilnKernel& kernel, const KernelCall& call, bool is_emulated)
      : run_(kernel.run),
        can_be_captured_(kernel.can_be_captured != 0),
        is_emulated_(is_emulated),
        call_(call) {}

  absl::Status Execute(void* const* buffers, RunState& run) const override {
    if (!is_emulated_) return Run(buffers, run.stream != nullptr ? run.stream->native_handle() : nullptr);
    const size_t count =
        call_.operands.size() + call_.results.size() + (call_.Find(kScratchAttribute) ? 1 : 0);
    return run.stream->Emulate(
        [this, kept = std::vector(buffers, buffers + count)] { return Run(kept.data(), nullptr); });
  }
  bool CanBeCaptured() const override { return can_be_captured_; }

 private:
  absl::Status Run(void* const* buffers, void* stream) const {
    const CallView view(call_, buffers, stream);
    const absl::Status status = view.Outcome(run_(&view), absl::StatusCode::kInternal);
    return status.ok() ? status
                       : absl::Status(status.code(), absl::StrCat(call_.target, ": ", status.message()));
  }

  const decltype(KilnKernel::run) run_;
  const bool can_be_captured_, is_emulated_;
  const KernelCall call_;
};

absl::StatusOr<KernelTraits> TraitsOf(const KilnKernel& kernel) {
  KILN_REQUIRE(kernel.alias_count == 0 || (kernel.alias_count > 0 && kernel.aliases != nullptr), kernel.name,
               ": its aliases are missing");
  KILN_REQUIRE(kernel.tunable_count == 0 || (kernel.tunable_count > 0 && kernel.tunables != nullptr),
               kernel.name, ": its tunables are missing");
  KernelTraits traits;
  for (const KilnKernelAlias& alias : absl::MakeSpan(kernel.aliases, kernel.alias_count)) {
    traits.aliases.emplace_back(alias.result, alias.operand);
  }
  for (const auto& [name, candidates, count] : absl::MakeSpan(kernel.tunables, kernel.tunable_count)) {
    KILN_REQUIRE(name != nullptr && candidates != nullptr && count > 0, kernel.name,
                 ": each tunable needs a name and candidates");
    traits.tunables.push_back({name, candidates[0], {candidates, candidates + count}});
  }
  return traits;
}

absl::Status Register(const KilnKernel* given) {
  KILN_REQUIRE(given != nullptr && given->size >= kSizeOfFirstVersion,
               "a kernel's size must be sizeof(KilnKernel)");
  KilnKernel kernel{};
  std::memcpy(&kernel, given, std::min(given->size, sizeof kernel));
  KILN_REQUIRE(kernel.name != nullptr && kernel.platform != nullptr && kernel.run != nullptr,
               "a kernel needs a name, a platform and a function to run");
  KILN_ASSIGN_OR_RETURN(const KernelTraits traits, TraitsOf(kernel));
  CustomKernel custom;
  custom.check = [kernel, traits](const KernelCall& call, Device*) -> absl::StatusOr<KernelTraits> {
    const CallView view(call);
    if (kernel.check) {
      KILN_RETURN_IF_ERROR(view.Outcome(kernel.check(&view), absl::StatusCode::kInvalidArgument));
    }
    return traits;
  };
  custom.scratch_size = [kernel](const KernelCall& call, Device*) -> absl::StatusOr<int64_t> {
    const CallView view(call);
    const int64_t size = kernel.scratch_size ? kernel.scratch_size(&view) : 0;
    KILN_RETURN_IF_ERROR(view.Outcome(nullptr, absl::StatusCode::kOk));
    return size;
  };
  custom.make_thunk = [kernel](const KernelCall& call, Device* device) {
    return std::make_unique<UserThunk>(kernel, call, device != nullptr && device->platform() == "emulator");
  };
  return RegisterCustomKernel(kernel.name, kernel.platform, std::move(custom));
}

absl::Status RegisterAll(void* library) {
  const auto kernel_at = reinterpret_cast<decltype(&KilnKernelAt)>(dlsym(library, "KilnKernelAt"));
  KILN_REQUIRE(kernel_at != nullptr, "it does not define KilnKernelAt");
  for (int64_t index = 0; const KilnKernel* const kernel = kernel_at(index); ++index) {
    KILN_RETURN_IF_ERROR(Register(kernel));
  }
  return absl::OkStatus();
}

}  // namespace

const char* MessageForC(const absl::Status& status) {
  thread_local std::string message;
  return status.ok() ? nullptr : (message = status.message()).c_str();
}

absl::Status LoadKernels(const std::string& path) {
  // Without a slash, the dynamic linker would search its own folders and not this one.
  const std::string file = path.find('/') == std::string::npos ? "./" + path : path;
  void* const library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  KILN_REQUIRE(library != nullptr, "cannot load kernels: ", dlerror());
  static absl::NoDestructor<ForkSafeMutex> mutex;
  static absl::NoDestructor<std::map<void*, absl::Status>> outcomes;
  const std::lock_guard lock(*mutex);
  const auto [outcome, is_new] = outcomes->try_emplace(library);
  if (is_new) outcome->second = RegisterAll(library);
  KILN_REQUIRE(outcome->second.ok(), path, ": ", outcome->second.message());
  return absl::OkStatus();
}

}  // namespace kiln

const char* KilnRegisterKernel(const KilnKernel* kernel) { return kiln::MessageForC(kiln::Register(kernel)); }

const char* KilnLoadKernels(const char* path) {
  return kiln::MessageForC(kiln::LoadKernels(path != nullptr ? path : ""));
}
