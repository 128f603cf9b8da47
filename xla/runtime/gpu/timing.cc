#include "xla/runtime/gpu/timing.h"

#include <memory>
#include <mutex>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_map.h"
#include "absl/time/clock.h"
#include "xla/base/status.h"
#include "xla/stream_executor/device.h"
#include "xla/stream_executor/host/host_stream.h"

namespace kiln {
namespace {

// Drivers give the time between two events in single precision, so a clock is good for only so long.
constexpr int64_t kClockLifeNanoseconds = 1'000'000'000;

// An event whose time the host knows.
struct Clock {
  std::shared_ptr<Event> event;
  int64_t time = 0;
};

absl::StatusOr<Clock> ClockOf(Device& gpu) {
  static absl::NoDestructor<absl::flat_hash_map<Device*, Clock>> clocks;
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  Clock& clock = (*clocks)[&gpu];
  if (absl::GetCurrentTimeNanos() - clock.time < kClockLifeNanoseconds) return clock;
  KILN_ASSIGN_OR_RETURN(const std::unique_ptr<Stream> idle, gpu.CreateStream());
  KILN_ASSIGN_OR_RETURN(std::shared_ptr<Event> event, idle->RecordTimed());
  KILN_RETURN_IF_ERROR(event->Wait());
  return clock = {std::move(event), absl::GetCurrentTimeNanos()};
}

Stream& Helper() {
  static Stream* const helper = MakeHostStream().release();
  return *helper;
}

}  // namespace

absl::Status TimeOnGpu(const RunState& run, absl::FunctionRef<absl::Status()> enqueue,
                       absl::AnyInvocable<void(int64_t, int64_t) &&> report) {
  KILN_ASSIGN_OR_RETURN(Clock clock, ClockOf(*run.device));
  KILN_ASSIGN_OR_RETURN(std::shared_ptr<Event> start, run.stream->RecordTimed());
  KILN_RETURN_IF_ERROR(enqueue());
  KILN_ASSIGN_OR_RETURN(std::shared_ptr<Event> end, run.stream->RecordTimed());
  return Helper().Enqueue([clock = std::move(clock), start = std::move(start), end = std::move(end),
                           report = std::move(report)]() mutable {
    const absl::StatusOr<double> delay = start->SecondsSince(*clock.event),
                                 duration = end->SecondsSince(*start);
    if (!delay.ok() || !duration.ok()) return;
    const int64_t start_time = clock.time + static_cast<int64_t>(*delay * 1e9);
    std::move(report)(start_time, start_time + static_cast<int64_t>(*duration * 1e9));
  });
}

void AwaitGpuTimes() { Helper().Synchronize().IgnoreError(); }

}  // namespace kiln
