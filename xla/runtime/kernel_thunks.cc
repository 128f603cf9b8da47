#include "xla/runtime/kernel_thunks.h"

#include <cstring>

#include "xla/base/out_of_memory.h"
#include "xla/base/status.h"
#include "xla/runtime/buffer_access.h"
#include "xla/runtime/builtin/steps.h"
#include "xla/stream_executor/stream.h"

namespace kiln {
namespace {

class KernelThunk final : public Thunk {
 public:
  KernelThunk(KernelFunction function, const proto::KernelThunk& kernel)
      : tasks_{function, kernel.tasks(), kernel.scratch_size(),
               kernel.tasks() > 1 && !kernel.single_threaded()} {}

  absl::Status Execute(void* const* buffers, RunState& run) const override {
    return RunTasks(tasks_, buffers, &run.context.cancelled) ? absl::OkStatus()
                                                             : OutOfMemory(tasks_.scratch_size);
  }

 private:
  const KernelTasks tasks_;
};

class CopyThunk final : public Thunk {
 public:
  explicit CopyThunk(int64_t size) : size_(size) {}

  absl::Status Execute(void* const* buffers, RunState& run) const override {
    return CopyBuffer(buffers[0], buffers[1], size_, run);
  }
  bool CanBeCaptured() const override { return true; }

 private:
  const int64_t size_;
};

class DeviceNumberThunk final : public Thunk {
 public:
  absl::Status Execute(void* const* buffers, RunState& run) const override {
    if (run.stream != nullptr) return run.stream->FillWords(buffers[0], run.context.device_number, 1);
    std::memcpy(buffers[0], &run.context.device_number, sizeof(uint32_t));
    return absl::OkStatus();
  }
};

}  // namespace

absl::StatusOr<std::unique_ptr<Thunk>> MakeKernelThunk(const proto::KernelThunk& kernel,
                                                       const LoadedCode& code) {
  KILN_ASSIGN_OR_RETURN(void* const function, code.Find(kernel.symbol()));
  return std::make_unique<KernelThunk>(reinterpret_cast<KernelFunction>(function), kernel);
}

absl::StatusOr<std::unique_ptr<Thunk>> MakeCopyThunk(const proto::Thunk& thunk,
                                                     const proto::Program& program) {
  if (thunk.inputs_size() != 1 || thunk.outputs_size() != 1 ||
      program.buffers(thunk.inputs(0)).size() != program.buffers(thunk.outputs(0)).size()) {
    return InvalidArgument("A copy needs one input and one output, of one size");
  }
  return std::make_unique<CopyThunk>(program.buffers(thunk.inputs(0)).size());
}

absl::StatusOr<std::unique_ptr<Thunk>> MakeDeviceNumberThunk(const proto::Thunk& thunk,
                                                             const proto::Program& program) {
  KILN_REQUIRE(thunk.inputs().empty() && thunk.outputs_size() == 1 &&
                   program.buffers(thunk.outputs(0)).size() == sizeof(uint32_t),
               "A device's number needs a u32 as its output");
  return std::make_unique<DeviceNumberThunk>();
}

}  // namespace kiln
