#include "xla/runtime/memory_plan.h"

#include <algorithm>

#include "xla/base/arithmetic.h"
#include "xla/base/status.h"
#include "xla/runtime/buffer_access.h"
#include "xla/runtime/gpu/constants.h"
#include "xla/runtime/kernel_abi.h"
#include "xla/runtime/proto_conversion.h"
#include "xla/stream_executor/host/host_device.h"

namespace kiln {
namespace {

// On the host, an arena up to this size comes from the thread's scratch memory, which takes no lock.
constexpr int64_t kSmallArenaSize = 64 << 10;
constexpr int64_t kLargestArenaSize = int64_t{1} << 62;

absl::StatusOr<int64_t> SizeOf(const google::protobuf::RepeatedPtrField<proto::Shape>& shapes,
                               int32_t position) {
  if (position < 0 || position >= shapes.size()) {
    return InvalidArgument("The program has no parameter or result ", position);
  }
  KILN_ASSIGN_OR_RETURN(const Shape shape, FromProto(shapes[position]));
  return shape.byte_size();
}

}  // namespace

absl::StatusOr<MemoryPlan> MemoryPlan::Of(const Artifact& artifact, Device* gpu) {
  const proto::Program& program = artifact.program;
  KILN_REQUIRE(program.arena_size() >= 0, "The program's arena has a negative size");
  MemoryPlan plan;
  plan.program_ = &program;
  plan.gpu_ = gpu;
  plan.is_checked_ = gpu == nullptr && IsCheckedMode();
  if (gpu != nullptr) {
    KILN_ASSIGN_OR_RETURN(plan.gpu_constants_, UploadConstants(artifact.constants, *gpu));
  }
  for (const proto::Buffer& buffer : program.buffers()) {
    KILN_ASSIGN_OR_RETURN(plan.places_.emplace_back(), plan.PlaceOf(buffer, artifact));
  }
  for (const proto::Alias& alias : program.aliases()) {
    KILN_ASSIGN_OR_RETURN(const int64_t parameter_size, SizeOf(program.parameters(), alias.parameter()));
    KILN_ASSIGN_OR_RETURN(const int64_t result_size, SizeOf(program.results(), alias.result()));
    KILN_REQUIRE(parameter_size == result_size, "Result ", alias.result(),
                 " aliases a parameter of another size");
    plan.aliased_results_.push_back({alias.parameter(), alias.result(), result_size});
  }
  return plan;
}

absl::StatusOr<MemoryPlan::Place> MemoryPlan::PlaceOf(const proto::Buffer& buffer,
                                                      const Artifact& artifact) const {
  const proto::Program& program = artifact.program;
  Place place;
  int64_t room = -1;
  if (buffer.has_parameter()) {
    KILN_ASSIGN_OR_RETURN(room, SizeOf(program.parameters(), buffer.parameter()));
    place = {kFirstParameter + buffer.parameter(), 0};
  } else if (buffer.has_result()) {
    KILN_ASSIGN_OR_RETURN(room, SizeOf(program.results(), buffer.result()));
    place = {kFirstParameter + program.parameters_size() + buffer.result(), 0};
  } else if (buffer.has_constant() && static_cast<size_t>(buffer.constant()) < artifact.constants.size()) {
    const absl::Span<const std::byte> bytes = artifact.constants[buffer.constant()].bytes();
    room = bytes.size();
    const void* address = bytes.data();
    if (gpu_ != nullptr) address = gpu_constants_[buffer.constant()].get();
    place = {kNull, reinterpret_cast<intptr_t>(address)};
  } else if (buffer.has_arena_offset() && buffer.arena_offset() >= 0) {
    room = program.arena_size() - buffer.arena_offset();
    place = {kArena, buffer.arena_offset()};
  }
  if (buffer.size() < 0 || buffer.size() > room) {
    return InvalidArgument("A buffer of ", buffer.size(), " bytes lies outside the program's memory");
  }
  return place;
}

void MemoryPlan::Reserve(int argument_count, int64_t spare_size) {
  const int64_t base_count = kFirstParameter + program_->parameters_size() + program_->results_size();
  tables_size_ = RoundUp((base_count + places_.size() + argument_count) * sizeof(void*), kBufferAlignment);
  spare_offset_ = RoundUp(std::min(program_->arena_size(), kLargestArenaSize), kBufferAlignment);
  arena_size_ = spare_offset_ + spare_size;
  arena_is_scratch_ = gpu_ == nullptr && arena_size_ <= kSmallArenaSize;
}

RunFrame::RunFrame(const MemoryPlan& plan, const RunContext& context, FloatControl caller_float_control)
    : plan_(plan),
      interrupt_scope_(context.cancelled, plan.gpu_ != nullptr ? plan.gpu_->loop_signal() : nullptr),
      scratch_(plan.tables_size_ + (plan.arena_is_scratch_ ? plan.arena_size_ : 0)),
      state_{.context = context,
             .caller_float_control = caller_float_control,
             .device = plan.gpu_,
             .stream = plan.gpu_ != nullptr ? context.stream : nullptr} {}

absl::StatusOr<char*> RunFrame::AllocateArena() {
  if (plan_.arena_is_scratch_) return scratch_.data<char>() + plan_.tables_size_;
  MemoryPool* pool = &HostDevice().memory();
  if (plan_.gpu_ != nullptr) {
    pool = state_.stream != nullptr ? state_.stream->ordered_memory() : nullptr;
    KILN_REQUIRE(pool != nullptr, plan_.program_->name(), " is a GPU program, and needs a stream of its GPU");
    if (plan_.arena_size_ == 0) return nullptr;
  }
  KILN_ASSIGN_OR_RETURN(arena_, pool->Allocate(plan_.arena_size_));
  return static_cast<char*>(arena_.get());
}

absl::Status RunFrame::Start(absl::Span<void* const> parameters, absl::Span<void* const> results) {
  const proto::Program& program = *plan_.program_;
  if (parameters.size() != program.parameters_size() || results.size() != program.results_size()) {
    return InvalidArgument(program.name(), " has ", program.parameters_size(), " parameters and ",
                           program.results_size(), " results, but was given ", parameters.size(), " and ",
                           results.size());
  }
  if (scratch_.data() == nullptr) return absl::ResourceExhaustedError("Out of memory for a run's tables");
  KILN_ASSIGN_OR_RETURN(char* const arena, AllocateArena());
  state_.spare = arena + plan_.spare_offset_;

  void** const bases = scratch_.data<void*>();
  bases[MemoryPlan::kNull] = nullptr;
  bases[MemoryPlan::kArena] = arena;
  void** const addresses =
      std::ranges::copy(results, std::ranges::copy(parameters, bases + MemoryPlan::kFirstParameter).out).out;
  const std::vector<MemoryPlan::Place>& places = plan_.places_;
  for (size_t i = 0; i < places.size(); ++i) {
    addresses[i] =
        reinterpret_cast<void*>(reinterpret_cast<intptr_t>(bases[places[i].base]) + places[i].offset);
  }
  state_.addresses = addresses;
  state_.arguments = addresses + places.size();
  for (const MemoryPlan::AliasedResult& alias : plan_.aliased_results_) {
    KILN_RETURN_IF_ERROR(CopyBuffer(parameters[alias.parameter], results[alias.result], alias.size, state_));
  }
  if (plan_.is_checked_) [[unlikely]] {
    KILN_ASSIGN_OR_RETURN(checked_, CheckedBuffers::Replace(program, addresses));
  }
  return absl::OkStatus();
}

}  // namespace kiln
