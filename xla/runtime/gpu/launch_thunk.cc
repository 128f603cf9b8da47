#include "xla/runtime/gpu/launch_thunk.h"

#include <utility>

#include "absl/container/inlined_vector.h"
#include "xla/base/status.h"
#include "xla/base/thread_pool.h"
#include "xla/runtime/gpu/launch_limits.h"
#include "xla/stream_executor/command_buffer.h"
#include "xla/stream_executor/device.h"

namespace kiln {
namespace {

class LaunchThunk final : public Thunk {
 public:
  LaunchThunk(std::shared_ptr<const Kernel> kernel, const LaunchDimensions& dimensions, size_t buffer_count,
              LoopSignal* signal)
      : kernel_(std::move(kernel)), dimensions_(dimensions), buffer_count_(buffer_count), signal_(signal) {}

  absl::Status Execute(void* const* buffers, RunState& run) const override {
    if (dimensions_.blocks[0] == 0) return absl::OkStatus();
    if (signal_ == nullptr) return Launch({buffers, buffer_count_}, run);
    absl::InlinedVector<void*, 32> arguments(buffers, buffers + buffer_count_);
    arguments.push_back(signal_);
    return Launch(arguments, run);
  }
  bool CanBeCaptured() const override { return true; }

 private:
  absl::Status Launch(absl::Span<void* const> arguments, RunState& run) const {
    return run.commands != nullptr ? run.commands->AddLaunch(*kernel_, dimensions_, arguments)
                                   : run.stream->Launch(*kernel_, dimensions_, arguments);
  }

  const std::shared_ptr<const Kernel> kernel_;
  const LaunchDimensions dimensions_;
  const size_t buffer_count_;
  LoopSignal* const signal_;  // Null unless the kernel has a loop.
};

// Notes the symbol of one kernel in each object.
void FindSymbols(const google::protobuf::RepeatedPtrField<proto::Thunk>& thunks,
                 std::vector<std::string_view>& symbols) {
  for (const proto::Thunk& thunk : thunks) {
    const size_t object = thunk.launch().object();
    if (thunk.has_launch() && object < symbols.size()) symbols[object] = thunk.launch().symbol();
    FindSymbols(thunk.loop().condition(), symbols);
    FindSymbols(thunk.loop().body(), symbols);
    for (const proto::ThunkList& branch : thunk.conditional().branches()) {
      FindSymbols(branch.thunks(), symbols);
    }
  }
}

}  // namespace

absl::StatusOr<std::vector<std::shared_ptr<const Kernel>>> PreloadModules(
    const proto::Program& program, absl::Span<const std::string> objects, Device& gpu) {
  std::vector<std::string_view> symbols(objects.size());
  FindSymbols(program.thunks(), symbols);
  std::vector<absl::StatusOr<std::shared_ptr<const Kernel>>> outcomes(objects.size(), nullptr);
  ParallelFor(std::ssize(objects), [&](int64_t i) {
    if (!symbols[i].empty()) outcomes[i] = gpu.LoadKernel(objects[i], symbols[i]);
  });
  std::vector<std::shared_ptr<const Kernel>> kernels;
  for (auto& outcome : outcomes) {
    KILN_ASSIGN_OR_RETURN(kernels.emplace_back(), std::move(outcome));
  }
  return kernels;
}

absl::StatusOr<std::unique_ptr<Thunk>> MakeLaunchThunk(const proto::Thunk& thunk,
                                                       absl::Span<const std::string> objects, Device& gpu) {
  const proto::LaunchThunk& launch = thunk.launch();
  KILN_REQUIRE(static_cast<size_t>(launch.object()) < objects.size(), "The program has no object ",
               launch.object());
  KILN_ASSIGN_OR_RETURN(std::shared_ptr<const Kernel> kernel,
                        gpu.LoadKernel(objects[launch.object()], launch.symbol()));
  // A negative count becomes one that is too large.
  const LaunchDimensions dimensions = LaunchDimensions::Linear(
      std::min<uint64_t>(launch.blocks(), UINT32_MAX), launch.threads(), launch.shared_bytes());
  KILN_RETURN_IF_ERROR(CheckFits(*kernel, dimensions, gpu.description()));
  return std::make_unique<LaunchThunk>(std::move(kernel), dimensions,
                                       thunk.inputs_size() + thunk.outputs_size(),
                                       launch.has_loop() ? gpu.loop_signal() : nullptr);
}

}  // namespace kiln
