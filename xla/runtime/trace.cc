#include "xla/runtime/trace.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <mutex>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "xla/runtime/gpu/timing.h"
#include "xla/runtime/proto_conversion.h"
#include "xla/stream_executor/device.h"

namespace kiln {
namespace {

constexpr size_t kMaxSpans = 4'000'000;

struct Trace {
  static Trace& Get() {
    static absl::NoDestructor<Trace> trace;
    return *trace;
  }

  void Add(TraceSpan span) {
    const std::lock_guard lock(mutex);
    if (is_running && spans.size() < kMaxSpans) spans.push_back(std::move(span));
  }

  std::atomic<bool> is_running = false;
  std::mutex mutex;
  std::vector<TraceSpan> spans;
};

class TracedThunk final : public Thunk {
 public:
  TracedThunk(std::unique_ptr<Thunk> thunk, const proto::Thunk* message, std::string name)
      : thunk_(std::move(thunk)), message_(message), name_(std::make_shared<std::string>(std::move(name))) {}

  absl::Status Execute(void* const* buffers, RunState& run) const override {
    Trace& trace = Trace::Get();
    if (!trace.is_running.load(std::memory_order_relaxed)) return thunk_->Execute(buffers, run);
    if (run.stream != nullptr) {
      return TimeOnGpu(
          run, [&] { return thunk_->Execute(buffers, run); },
          [name = name_, message = message_, gpu = run.device->description().ordinal](
              int64_t start, int64_t end) { Trace::Get().Add({name, 0, start, end, message, gpu}); });
    }
    thread_local const int64_t thread = syscall(SYS_gettid);
    const int64_t start = absl::GetCurrentTimeNanos();
    absl::Status status = thunk_->Execute(buffers, run);
    trace.Add({name_, thread, start, absl::GetCurrentTimeNanos(), message_});
    return status;
  }

 private:
  const std::unique_ptr<Thunk> thunk_;
  const proto::Thunk* const message_;
  const std::shared_ptr<const std::string> name_;
};

}  // namespace

void StartTrace() { Trace::Get().is_running = true; }

std::vector<TraceSpan> StopTrace() {
  AwaitGpuTimes();
  Trace& trace = Trace::Get();
  const std::lock_guard lock(trace.mutex);
  trace.is_running = false;
  return std::exchange(trace.spans, {});
}

std::unique_ptr<Thunk> Traced(std::unique_ptr<Thunk> thunk, const proto::Thunk& message,
                              std::string_view program_name) {
  const std::string_view origin = message.origin().empty() ? program_name : message.origin();
  return std::make_unique<TracedThunk>(std::move(thunk), &message,
                                       absl::StrCat(KindText(message), ": ", origin));
}

}  // namespace kiln
