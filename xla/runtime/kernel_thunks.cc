#include "xla/runtime/kernel_thunks.h"

#include <atomic>

#include "xla/base/status.h"
#include "xla/base/thread_pool.h"
#include "xla/runtime/buffer_access.h"
#include "xla/runtime/kernel_abi.h"
#include "xla/runtime/scratch.h"

namespace kiln {
namespace {

class KernelThunk final : public Thunk {
 public:
  KernelThunk(KernelFunction function, const proto::KernelThunk& kernel)
      : function_(function),
        tasks_(kernel.tasks()),
        scratch_size_(kernel.scratch_size()),
        threaded_(tasks_ > 1 && !kernel.single_threaded()) {}

  absl::Status Execute(void* const* buffers, RunState& run) const override {
    const std::atomic<int32_t>* const cancelled = &run.context.cancelled;
    std::atomic<bool> out_of_memory = false;
    const auto run_task = [this, buffers, cancelled, &out_of_memory](int64_t task) {
      if (scratch_size_ == 0) return function_(buffers, task, nullptr, cancelled);
      const Scratch scratch(scratch_size_);
      if (scratch.data() == nullptr) return out_of_memory.store(true);
      function_(buffers, task, scratch.data(), cancelled);
    };
    if (threaded_) {
      ParallelFor(tasks_, run_task);
    } else {
      for (int64_t task = 0; task < tasks_; ++task) run_task(task);
    }
    if (!out_of_memory) return absl::OkStatus();
    return absl::ResourceExhaustedError(
        absl::StrCat("Out of memory for ", scratch_size_, " bytes of scratch"));
  }

 private:
  const KernelFunction function_;
  const int64_t tasks_;
  const int64_t scratch_size_;
  const bool threaded_;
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

}  // namespace kiln
