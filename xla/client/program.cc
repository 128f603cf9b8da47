#include "xla/client/program.h"

#include <chrono>

#include "absl/algorithm/container.h"
#include "absl/container/inlined_vector.h"
#include "xla/base/status.h"
#include "xla/runtime/proto_conversion.h"

namespace kiln::client {
namespace {

// Handing a run to the stream's thread and waking the caller afterwards would be a noticeable share of a run
// shorter than this.
constexpr std::chrono::nanoseconds kLongestInlineRun = std::chrono::milliseconds(5);

template <typename T>
using List = absl::InlinedVector<T, 8>;
using Holds = List<std::shared_ptr<const Contents>>;

// The memory of each result: that of a donated argument where possible, otherwise fresh. A run that is not
// queued cannot take over memory that queued work has yet to read.
absl::StatusOr<List<std::shared_ptr<void>>> PlaceResults(const Program& program, Device& device,
                                                         absl::Span<Buffer* const> arguments,
                                                         const Holds& holds, absl::Span<const int64_t> kept,
                                                         bool is_queued) {
  List<bool> is_kept(arguments.size());
  for (const int64_t position : kept) {
    if (position >= 0 && position < is_kept.size()) is_kept[position] = true;
  }
  const auto& aliases = program.artifact().program.aliases();
  for (const proto::Alias& alias : aliases) {
    const int position = alias.parameter();
    const bool is_shared = holds[position].use_count() > 2;
    if (!is_kept[position] && is_shared && absl::c_count(arguments, arguments[position]) > 1) {
      return InvalidArgument("argument ", position, " is donated, and is also passed as another argument");
    }
  }
  List<std::shared_ptr<void>> results(program.results().size());
  for (const proto::Alias& alias : aliases) {
    const Contents& contents = *holds[alias.parameter()];
    if (is_kept[alias.parameter()] || !arguments[alias.parameter()]->Surrender()) continue;
    if (!contents.is_borrowed && (is_queued || contents.memory.use_count() == 1)) {
      results[alias.result()] = contents.memory;
    }
  }
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i] != nullptr) continue;
    KILN_ASSIGN_OR_RETURN(results[i], device.memory().Allocate(program.results()[i].byte_size()));
  }
  return results;
}

}  // namespace

// What one run reads and writes.
struct Program::Frame {
  int device_ordinal = 0;
  List<Completion> dependencies;
  List<void*> parameters, results;
};

Program::Program(std::unique_ptr<Executable> executable) : executable_(std::move(executable)) {}

absl::StatusOr<std::shared_ptr<Program>> Program::Load(Artifact artifact) {
  KILN_ASSIGN_OR_RETURN(std::unique_ptr<Executable> executable, Executable::Load(std::move(artifact)));
  std::shared_ptr<Program> program(new Program(std::move(executable)));
  for (const proto::Shape& shape : program->artifact().program.parameters()) {
    KILN_ASSIGN_OR_RETURN(program->parameters_.emplace_back(), FromProto(shape));
  }
  for (const proto::Shape& shape : program->artifact().program.results()) {
    KILN_ASSIGN_OR_RETURN(program->results_.emplace_back(), FromProto(shape));
  }
  return program;
}

absl::Status Program::CheckArguments(const Device& device, absl::Span<Buffer* const> arguments) const {
  const std::string& name = artifact().program.name();
  if (arguments.size() != parameters_.size()) {
    return InvalidArgument(name, " takes ", parameters_.size(), " arguments, not ", arguments.size());
  }
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Buffer& argument = *arguments[i];
    // Any buffer can stand for a token, which only orders the runs.
    if (argument.shape() != parameters_[i] && parameters_[i].type != ElementType::kToken) {
      return InvalidArgument("argument ", i, " of ", name, " is ", argument.shape(), ", not ",
                             parameters_[i]);
    }
    if (&argument.device() != &device) {
      return InvalidArgument("argument ", i, " of ", name, " is on device ", argument.device().ordinal(),
                             ", not ", device.ordinal());
    }
  }
  return absl::OkStatus();
}

// Only a measurement can tell: the compiler's estimates count a loop's body once.
bool Program::IsShort() const {
  return last_nanoseconds_.load(std::memory_order_relaxed) < kLongestInlineRun.count();
}

absl::Status Program::Run(const Frame& frame, RunContext& context) {
  for (const Completion& dependency : frame.dependencies) KILN_RETURN_IF_ERROR(dependency.Wait());
  context.device_ordinal = frame.device_ordinal;
  const auto start = std::chrono::steady_clock::now();
  absl::Status status = executable_->Run(frame.parameters, frame.results, context);
  const std::chrono::nanoseconds duration = std::chrono::steady_clock::now() - start;
  last_nanoseconds_.store(duration.count(), std::memory_order_relaxed);
  return status;
}

absl::StatusOr<Execution> Program::Execute(Device& device, absl::Span<Buffer* const> arguments,
                                           const ExecuteOptions& options) {
  KILN_RETURN_IF_ERROR(CheckArguments(device, arguments));
  Frame frame{.device_ordinal = device.ordinal()};
  Holds holds;
  holds.reserve(arguments.size());
  for (const Buffer* argument : arguments) {
    KILN_ASSIGN_OR_RETURN(holds.emplace_back(), argument->Hold());
    frame.parameters.push_back(holds.back()->memory.get());
    const Completion& ready = argument->ready();
    if (!ready.IsReady() || !ready.Wait().ok()) frame.dependencies.push_back(ready);
  }

  // A callback may call Kiln again and wait, so it must never occupy the stream.
  const bool is_queued =
      options.may_be_asynchronous && !executable_->calls_host() && !(IsShort() && frame.dependencies.empty());
  if (is_queued) device.WaitForRoom();
  KILN_ASSIGN_OR_RETURN(List<std::shared_ptr<void>> results,
                        PlaceResults(*this, device, arguments, holds, options.kept_arguments, is_queued));
  for (const std::shared_ptr<void>& memory : results) frame.results.push_back(memory.get());

  Execution execution;
  if (is_queued) {
    List<std::shared_ptr<void>> in_use = results;
    for (const auto& hold : holds) in_use.push_back(hold->memory);
    execution.done =
        device.Enqueue([self = shared_from_this(), frame = std::move(frame), in_use = std::move(in_use),
                        user_data = options.user_data](RunContext& context) {
          context.user_data = user_data;
          return self->Run(frame, context);
        });
  } else {
    RunContext context{.user_data = options.user_data, .call_host = options.call_host};
    KILN_RETURN_IF_ERROR(Run(frame, context));
  }
  execution.results.reserve(results.size());
  for (size_t i = 0; i < results.size(); ++i) {
    execution.results.push_back(
        std::make_unique<Buffer>(device, results_[i], Contents{std::move(results[i])}, execution.done));
  }
  return execution;
}

absl::StatusOr<std::vector<Literal>> Run(Artifact artifact, absl::Span<const Literal> arguments) {
  KILN_ASSIGN_OR_RETURN(const std::unique_ptr<Device> device, Device::Create());
  KILN_ASSIGN_OR_RETURN(const std::shared_ptr<Program> program, Program::Load(std::move(artifact)));
  std::vector<std::unique_ptr<Buffer>> buffers;
  std::vector<Buffer*> pointers;
  for (const Literal& argument : arguments) {
    KILN_ASSIGN_OR_RETURN(buffers.emplace_back(),
                          Buffer::CopyOf({argument.shape(), argument.bytes().data()}, *device));
    pointers.push_back(buffers.back().get());
  }
  KILN_ASSIGN_OR_RETURN(const Execution execution,
                        program->Execute(*device, pointers, {.may_be_asynchronous = false}));
  std::vector<Literal> results;
  for (const std::unique_ptr<Buffer>& result : execution.results) {
    KILN_ASSIGN_OR_RETURN(results.emplace_back(), result->ToLiteral());
  }
  return results;
}

}  // namespace kiln::client
