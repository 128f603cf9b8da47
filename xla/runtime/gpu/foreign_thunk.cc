#include "xla/runtime/gpu/foreign_thunk.h"

#include <atomic>
#include <mutex>
#include <utility>

#include "xla/base/status.h"
#include "xla/stream_executor/command_buffer.h"
#include "xla/stream_executor/device.h"

namespace kiln {
namespace {

class ForeignThunk final : public Thunk {
 public:
  ForeignThunk(std::unique_ptr<Thunk> thunk, size_t buffer_count)
      : thunk_(std::move(thunk)), buffer_count_(buffer_count) {}

  absl::Status Execute(void* const* buffers, RunState& run) const override {
    if (run.commands != nullptr) {
      return run.commands->AddCaptured(this, {buffers, buffer_count_}, [&](Stream& stream) {
        RunState captured = run;
        captured.stream = &stream;
        captured.commands = nullptr;
        return thunk_->Execute(buffers, captured);
      });
    }
    KILN_RETURN_IF_ERROR(run.device->MakeCurrent());
    if (!is_prepared_) {
      const std::lock_guard lock(mutex_);
      if (!is_prepared_) KILN_RETURN_IF_ERROR(thunk_->Prepare(buffers, run));
      is_prepared_ = true;
    }
    return thunk_->Execute(buffers, run);
  }
  bool CanBeCaptured() const override { return can_be_captured_; }

 private:
  const std::unique_ptr<Thunk> thunk_;
  const size_t buffer_count_;
  const bool can_be_captured_ = thunk_->CanBeCaptured();
  mutable std::mutex mutex_;
  mutable std::atomic<bool> is_prepared_ = false;
};

}  // namespace

std::unique_ptr<Thunk> MakeForeignThunk(std::unique_ptr<Thunk> thunk, int buffer_count) {
  return std::make_unique<ForeignThunk>(std::move(thunk), buffer_count);
}

}  // namespace kiln
