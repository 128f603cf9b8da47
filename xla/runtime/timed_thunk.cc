#include "xla/runtime/timed_thunk.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <mutex>
#include <string>
#include <utility>

#include "absl/time/clock.h"
#include "xla/runtime/gpu/timing.h"
#include "xla/runtime/program_text.h"
#include "xla/runtime/trace.h"
#include "xla/stream_executor/device.h"

namespace kiln {
namespace {

// A span without a name is only for the profile.
void Record(TraceSpan span, Profile::Entry* entry) {
  if (entry != nullptr) entry->Add(span.end - span.start);
  if (span.name != nullptr) AddToTrace(std::move(span));
}

class TimedThunk final : public Thunk {
 public:
  TimedThunk(std::unique_ptr<Thunk> thunk, const proto::Thunk& message, const proto::Program& program,
             Profile::Entry* entry)
      : thunk_(std::move(thunk)), message_(message), program_(program), entry_(entry) {}

  absl::Status Execute(void* const* buffers, RunState& run) const override {
    if (entry_ == nullptr && !IsTracing()) [[likely]] {
      return thunk_->Execute(buffers, run);
    }
    return Time(buffers, run);
  }

 private:
  [[gnu::noinline]] absl::Status Time(void* const* buffers, RunState& run) const {
    TraceSpan span{.name = program_.traced() && IsTracing() ? Name() : nullptr, .thunk = &message_};
    if (run.stream != nullptr) {
      span.gpu = run.device->description().ordinal;
      return TimeOnGpu(
          run, [&] { return thunk_->Execute(buffers, run); },
          [span, entry = entry_](int64_t start, int64_t end) mutable {
            span.start = start;
            span.end = end;
            Record(std::move(span), entry);
          });
    }
    thread_local const int64_t thread = syscall(SYS_gettid);
    span.thread = thread;
    span.start = absl::GetCurrentTimeNanos();
    absl::Status status = thunk_->Execute(buffers, run);
    span.end = absl::GetCurrentTimeNanos();
    Record(std::move(span), entry_);
    return status;
  }

  // Most programs are never traced, so loading does not pay for it.
  const std::shared_ptr<const std::string>& Name() const {
    std::call_once(named_, [&] { name_ = std::make_shared<std::string>(ThunkText(message_, program_)); });
    return name_;
  }

  const std::unique_ptr<Thunk> thunk_;
  const proto::Thunk& message_;
  const proto::Program& program_;
  Profile::Entry* const entry_;
  mutable std::once_flag named_;
  mutable std::shared_ptr<const std::string> name_;
};

}  // namespace

std::unique_ptr<Thunk> Timed(std::unique_ptr<Thunk> thunk, const proto::Thunk& message,
                             const proto::Program& program, Profile* profile) {
  // The time of a loop or a branch is that of the thunks inside it.
  Profile::Entry* const entry =
      profile != nullptr && !HoldsThunks(message) ? &profile->AddEntry(message) : nullptr;
  if (entry == nullptr && !program.traced()) return thunk;
  return std::make_unique<TimedThunk>(std::move(thunk), message, program, entry);
}

}  // namespace kiln
