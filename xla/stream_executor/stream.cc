#include "xla/stream_executor/stream.h"

#include "xla/base/status.h"

namespace kiln {

absl::StatusOr<double> Event::SecondsSince(const Event&) const {
  return Unimplemented("Only a GPU times its events");
}

absl::Status Stream::Launch(const Kernel&, const LaunchDimensions&, absl::Span<void* const>) {
  return Unimplemented("Only a GPU launches kernels");
}

absl::Status Stream::Emulate(std::function<absl::Status()>) {
  return Unimplemented("Only the emulator runs host code in place of a kernel");
}

absl::StatusOr<std::shared_ptr<Event>> Stream::RecordTimed() {
  return Unimplemented("Only a GPU times its events");
}

}  // namespace kiln
