#include "xla/runtime/trace.h"

#include <atomic>
#include <mutex>
#include <utility>

#include "absl/base/no_destructor.h"
#include "xla/base/fork_safe_mutex.h"
#include "xla/runtime/gpu/timing.h"

namespace kiln {
namespace {

constexpr size_t kMaxSpans = 4'000'000;

constinit std::atomic<bool> is_running = false;

struct Trace {
  static Trace& Get() {
    static absl::NoDestructor<Trace> trace;
    return *trace;
  }

  ForkSafeMutex mutex;
  std::vector<TraceSpan> spans;
};

}  // namespace

void StartTrace() { is_running = true; }

std::vector<TraceSpan> StopTrace() {
  AwaitGpuTimes();
  Trace& trace = Trace::Get();
  const std::lock_guard lock(trace.mutex);
  is_running = false;
  return std::exchange(trace.spans, {});
}

bool IsTracing() { return is_running.load(std::memory_order_relaxed); }

void AddToTrace(TraceSpan span) {
  Trace& trace = Trace::Get();
  const std::lock_guard lock(trace.mutex);
  if (is_running && trace.spans.size() < kMaxSpans) trace.spans.push_back(std::move(span));
}

}  // namespace kiln
