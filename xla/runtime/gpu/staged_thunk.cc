#include "xla/runtime/gpu/staged_thunk.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "xla/base/arithmetic.h"
#include "xla/base/status.h"
#include "xla/runtime/kernel_abi.h"
#include "xla/stream_executor/device.h"

namespace kiln {
namespace {

class StagedThunk final : public Thunk {
 public:
  StagedThunk(std::unique_ptr<Thunk> thunk, const proto::Thunk& message, const proto::Program& program)
      : thunk_(std::move(thunk)), input_count_(message.inputs_size()) {
    std::vector<int32_t> buffers(message.inputs().begin(), message.inputs().end());
    buffers.insert(buffers.end(), message.outputs().begin(), message.outputs().end());
    // A handler that updates an operand in place must see one address for both.
    absl::flat_hash_map<int32_t, int64_t> offsets;
    for (const int32_t buffer : buffers) {
      const auto [place, is_new] = offsets.emplace(buffer, total_size_);
      const int64_t size = program.buffers(buffer).size();
      copies_.push_back({place->second, size});
      if (is_new) total_size_ += RoundUp(size, kBufferAlignment);
    }
  }

  absl::Status Execute(void* const* buffers, RunState& run) const override {
    KILN_ASSIGN_OR_RETURN(const DeviceMemory pinned,
                          run.device->memory(MemorySpace::kPinned).Allocate(total_size_));
    absl::Status status = ExecuteIn(static_cast<char*>(pinned.get()), buffers, run);
    status.Update(run.stream->Synchronize());  // The pinned memory is about to go.
    return status;
  }

 private:
  struct Copy {
    int64_t offset, size;
  };

  absl::Status ExecuteIn(char* pinned, void* const* buffers, RunState& run) const {
    std::vector<void*> staged;
    staged.reserve(copies_.size());
    for (const Copy& copy : copies_) staged.push_back(pinned + copy.offset);
    for (size_t i = 0; i < input_count_; ++i) {
      KILN_RETURN_IF_ERROR(run.stream->Copy(buffers[i], staged[i], copies_[i].size));
    }
    KILN_RETURN_IF_ERROR(run.stream->Synchronize());
    RunState on_host{.context = run.context, .caller_float_control = run.caller_float_control, .id = run.id};
    KILN_RETURN_IF_ERROR(thunk_->Execute(staged.data(), on_host));
    run.id = on_host.id;
    for (size_t i = input_count_; i < copies_.size(); ++i) {
      KILN_RETURN_IF_ERROR(run.stream->Copy(staged[i], buffers[i], copies_[i].size));
    }
    return absl::OkStatus();
  }

  const std::unique_ptr<Thunk> thunk_;
  const size_t input_count_;
  std::vector<Copy> copies_;  // Of each input and output.
  int64_t total_size_ = 0;
};

}  // namespace

std::unique_ptr<Thunk> MakeStagedThunk(std::unique_ptr<Thunk> thunk, const proto::Thunk& message,
                                       const proto::Program& program) {
  return std::make_unique<StagedThunk>(std::move(thunk), message, program);
}

}  // namespace kiln
