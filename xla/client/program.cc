#include "xla/client/program.h"

#include <algorithm>
#include <chrono>
#include <ctime>

#include "absl/base/no_destructor.h"
#include "absl/container/fixed_array.h"
#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "xla/base/status.h"
#include "xla/client/frame.h"
#include "xla/client/interrupt_watcher.h"
#include "xla/runtime/collectives/operation.h"
#include "xla/runtime/collectives/team.h"
#include "xla/runtime/interrupts.h"
#include "xla/runtime/program_text.h"
#include "xla/runtime/proto_conversion.h"

namespace kiln::client {
namespace {

// Handing a run to the queue's thread and waking the caller afterwards would be a noticeable share of a run
// shorter than this.
constexpr std::chrono::nanoseconds kLongestInlineRun = std::chrono::milliseconds(5);

// Queued runs already hold their results' memory, so a caller must not get far ahead.
constexpr int64_t kLongestQueue = 8;
constexpr int64_t kMemoryOverQueuedBytes = 16;

// Good to a tick of the system, which is enough here, and several times quicker to read than a fine clock.
std::chrono::nanoseconds CoarseTime() {
  timespec time;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

// Returns false if Ctrl-C came meanwhile, and the call is to end.
bool WaitWithoutInterrupt(absl::FunctionRef<void()> wait) {
  std::atomic<int32_t> was_interrupted = 0;
  const InterruptScope scope(was_interrupted);
  wait();
  return was_interrupted == 0;
}

// Runs that span processes pass through this queue too, so that they start in the order of their calls.
WorkQueue& ClusterQueue() {
  static absl::NoDestructor<WorkQueue> queue;
  return *queue;
}

}  // namespace

absl::StatusOr<std::shared_ptr<Program>> Program::Load(Artifact artifact) {
  KILN_ASSIGN_OR_RETURN(const std::unique_ptr<Device> device, Device::Create());
  return Load(std::move(artifact), {{.device = device.get()}});
}

absl::StatusOr<std::shared_ptr<Program>> Program::Load(Artifact artifact, absl::Span<const Seat> seats,
                                                       std::shared_ptr<Cluster> cluster) {
  const int device_count = collectives::DeviceCount(artifact.program);
  KILN_REQUIRE(device_count == seats.size(), artifact.program.name(), " is a program for ", device_count,
               " devices, not ", seats.size());
  std::shared_ptr<Program> program(new Program);
  KILN_RETURN_IF_ERROR(program->DescribeInterface(artifact.program));
  program->unloaded_ = std::move(artifact);
  std::vector<TeamMember> members;
  for (int number = 0; number < seats.size(); ++number) {
    Device* const device = seats[number].device;
    members.push_back({.process = seats[number].process,
                       .device = device != nullptr ? &device->processor() : nullptr,
                       .id = seats[number].id});
    if (device == nullptr) continue;
    std::vector<Loaded>& loads = program->loads_;
    std::shared_ptr<const Executable> executable;
    if (loads.empty()) {
      KILN_ASSIGN_OR_RETURN(executable, Executable::Load(std::move(program->unloaded_), device->processor()));
    } else if (loads[0].processor != &device->processor()) {
      KILN_ASSIGN_OR_RETURN(executable, Executable::Load(program->artifact(), device->processor()));
    } else {
      executable = loads[0].executable;
    }
    loads.push_back({number, &device->processor(), std::move(executable)});
  }
  if (device_count > 1 && !program->loads_.empty()) {
    KILN_ASSIGN_OR_RETURN(program->team_, Team::Create(std::move(members), std::move(cluster)));
    program->spans_processes_ = program->team_->spans_processes();
  }
  return program;
}

absl::Status Program::DescribeInterface(const proto::Program& program) {
  for (const proto::Shape& shape : program.parameters()) {
    KILN_ASSIGN_OR_RETURN(parameters_.emplace_back(), FromProto(shape));
  }
  for (int i = 0; i < program.results_size(); ++i) {
    KILN_ASSIGN_OR_RETURN(results_.emplace_back(), FromProto(program.results(i)));
    const bool is_on_host =
        i < program.result_memory_kinds_size() && program.result_memory_kinds(i).ends_with("_host");
    result_places_.push_back(is_on_host ? Place::kHost : Place::kDevice);
    fresh_bytes_ += results_.back().byte_size();
  }
  for (const proto::Alias& alias : program.aliases()) {
    if (static_cast<size_t>(alias.result()) < results_.size()) {
      fresh_bytes_ -= results_[alias.result()].byte_size();
    }
  }
  return absl::OkStatus();
}

absl::Status Program::CheckArguments(absl::Span<Device* const> devices,
                                     absl::Span<Buffer* const> arguments) const {
  const std::string& name = artifact().program.name();
  KILN_REQUIRE(devices.size() == loads_.size() && !devices.empty(), name, " runs on ", loads_.size(),
               " of this process's devices, not ", devices.size());
  KILN_REQUIRE(arguments.size() == devices.size() * parameters_.size(), name, " takes ", parameters_.size(),
               " arguments, not ", arguments.size() / devices.size());
  Buffer* const* next = arguments.data();
  for (size_t position = 0; position < devices.size(); ++position) {
    const Device& device = *devices[position];
    KILN_REQUIRE(&device.processor() == loads_[position].processor, name, " is not loaded on device ",
                 device.ordinal());
    for (size_t i = 0; i < parameters_.size(); ++i) {
      const Buffer& argument = **next++;
      // Any buffer can stand for a token, which only orders the runs.
      KILN_REQUIRE(argument.shape() == parameters_[i] || parameters_[i].type == ElementType::kToken,
                   "argument ", i, " of ", name, " is ", argument.shape(), ", not ", parameters_[i]);
      KILN_REQUIRE(&argument.device() == &device, "argument ", i, " of ", name, " is on device ",
                   argument.device().ordinal(), ", not ", device.ordinal());
    }
  }
  return absl::OkStatus();
}

int64_t Program::LongestQueue(const Device& device) const {
  if (device.is_gpu() || fresh_bytes_ <= 0) return kLongestQueue;
  const int64_t room = device.processor().description().memory_bytes / kMemoryOverQueuedBytes;
  return std::clamp<int64_t>(room / std::ssize(loads_) / fresh_bytes_, 1, kLongestQueue);
}

absl::StatusOr<Program::Dispatch> Program::Prepare(Frame& frame, absl::Span<Buffer* const> arguments,
                                                   const ExecuteOptions& options) const {
  KILN_RETURN_IF_ERROR(CheckArguments(frame.devices, arguments));
  for (Device* device : frame.devices) {
    const auto wait = [&] { device->WaitForRoom(fresh_bytes_, artifact().program.arena_size()); };
    if (device->is_gpu() && !WaitWithoutInterrupt(wait)) return Dispatch::kInterrupted;
  }
  KILN_RETURN_IF_ERROR(frame.TakeArguments(arguments));
  // Only a measurement can tell: the compiler's estimates count a loop's body once.
  const bool is_short = last_nanoseconds_.load(std::memory_order_relaxed) < kLongestInlineRun.count();
  const bool must_wait =
      !frame.dependencies.empty() || (spans_processes_ && !ClusterQueue().last().IsReady());
  // A callback may call Kiln again and wait, so it must never occupy the queue.
  const bool is_queued =
      options.may_be_asynchronous && !loads_[0].executable->calls_host() && (!is_short || must_wait);
  Device& first = *frame.devices[0];
  if (is_queued && !WaitWithoutInterrupt([&] { first.queue().WaitUntilShorterThan(LongestQueue(first)); })) {
    return Dispatch::kInterrupted;
  }
  if (absl::Status status = frame.PlaceResults(artifact().program, results_, result_places_, arguments,
                                               options.kept_arguments, is_queued);
      !status.ok()) {
    return WithLargestBuffers(std::move(status), artifact().program);
  }
  return is_queued ? Dispatch::kQueued : Dispatch::kInline;
}

absl::Status Program::Withdraw(absl::Status cause) const {
  if (spans_processes_) team_->Abandon(cause);
  return cause;
}

absl::Status Program::RunExecutables(const Frame& frame, absl::Span<RunContext> contexts) const {
  if (team_ == nullptr) return loads_[0].executable->Run(frame.parameters, frame.results, contexts[0]);
  absl::InlinedVector<DeviceRun, 8> runs;
  for (size_t i = 0; i < loads_.size(); ++i) {
    runs.push_back({.executable = loads_[i].executable.get(),
                    .parameters = {frame.parameters.data() + i * parameters_.size(), parameters_.size()},
                    .results = {frame.results.data() + i * results_.size(), results_.size()},
                    .context = &contexts[i]});
  }
  return Executable::RunTogether(runs, *team_);
}

absl::Status Program::Issue(Frame& frame, absl::Span<RunContext> contexts) {
  for (const Completion& dependency : frame.dependencies) {
    if (absl::Status status = dependency.Wait(); !status.ok()) return Withdraw(std::move(status));
  }
  for (size_t i = 0; i < loads_.size(); ++i) {
    const Device& device = *frame.devices[i];
    contexts[i].device_ordinal = device.ordinal();
    contexts[i].device_number = loads_[i].device_number;
    contexts[i].stream = device.streams().compute.get();
  }
  const auto start = CoarseTime();
  const auto run = [&] { return RunExecutables(frame, contexts); };
  absl::Status status = frame.staged.empty() ? run() : frame.Stage(run);
  const std::chrono::nanoseconds duration = CoarseTime() - start;
  // The time until a cancellation is not how long the program usually takes.
  last_nanoseconds_.store(absl::IsCancelled(status) ? kNeverRun : duration.count(),
                          std::memory_order_relaxed);
  return status;
}

absl::Status Program::RunInline(Frame& frame, const ExecuteOptions& options) {
  if (spans_processes_) ClusterQueue().last().Wait().IgnoreError();
  absl::FixedArray<RunContext, 1> contexts(loads_.size());
  for (RunContext& context : contexts) {
    context.user_data = options.user_data;
    context.call_host = options.call_host;
  }
  return Issue(frame, absl::MakeSpan(contexts));
}

absl::StatusOr<Completion> Program::Enqueue(Frame frame, const Completion& gpu_done,
                                            const ExecuteOptions& options) {
  absl::InlinedVector<WorkQueue*, 8> queues;
  for (Device* device : frame.devices) queues.push_back(&device->queue());
  if (spans_processes_) queues.push_back(&ClusterQueue());
  auto work = [self = shared_from_this(), frame = std::move(frame), gpu_done,
               user_data = options.user_data](absl::Span<RunContext> contexts) mutable {
    for (RunContext& context : contexts) context.user_data = user_data;
    absl::Status status = self->Issue(frame, contexts);
    if (frame.devices[0]->is_gpu()) {
      if (!status.ok()) gpu_done.Finish(status);
      std::move(frame).Retire(std::move(self), gpu_done);
    }
    return status;
  };
  const int64_t last = last_nanoseconds_.load(std::memory_order_relaxed);
  const std::chrono::nanoseconds usual(last == kNeverRun ? 0 : last);
  return WorkQueue::Enqueue(queues, std::move(work), 2 * usual + kGraceAfterInterrupt / 2);
}

Execution Program::Deliver(Frame& frame, const Progress& progress, bool was_interrupted) const {
  const Completion failure = was_interrupted ? Completion::Failed(RunCancelled()) : Completion();
  Execution execution{.done = progress.done};
  frame.result_memory.resize(frame.devices.size() * results_.size());
  execution.results.reserve(frame.result_memory.size());
  for (Device* device : frame.devices) {
    for (size_t i = 0; i < results_.size(); ++i) {
      Contents contents{.memory = std::move(frame.result_memory[execution.results.size()]),
                        .place = result_places_[i]};
      // An empty result cannot be wrong, and may be the token that all later effects wait for.
      const bool fails = was_interrupted && results_[i].byte_size() > 0;
      execution.results.push_back(std::make_unique<Buffer>(*device, results_[i], std::move(contents),
                                                           fails ? Progress{failure, failure} : progress));
    }
  }
  return execution;
}

absl::StatusOr<Execution> Program::Execute(absl::Span<Device* const> devices,
                                           absl::Span<Buffer* const> arguments,
                                           const ExecuteOptions& options) {
  const uint32_t interrupt_count = InterruptCount();
  Frame frame{.devices = {devices.begin(), devices.end()}};
  const absl::StatusOr<Dispatch> dispatch = Prepare(frame, arguments, options);
  if (!dispatch.ok()) return Withdraw(dispatch.status());
  if (*dispatch == Dispatch::kInterrupted) {
    Withdraw(RunCancelled()).IgnoreError();
    return Deliver(frame, {}, /*was_interrupted=*/true);
  }

  const bool is_gpu = devices[0]->is_gpu();
  if (is_gpu || *dispatch == Dispatch::kQueued) StartInterruptWatcher();
  Progress progress;
  if (is_gpu) progress.done = Completion::Pending();
  absl::Status status;
  if (*dispatch == Dispatch::kQueued) {
    absl::StatusOr<Completion> issued = Enqueue(frame.Detach(), progress.done, options);
    if (!issued.ok()) return Withdraw(issued.status());
    progress.issued = *std::move(issued);
  } else {
    status = RunInline(frame, options);
    if (is_gpu) frame.Detach().Retire(shared_from_this(), progress.done);
  }
  if (is_gpu) {
    for (Device* device : devices) device->Track(progress.done);
  } else {
    progress.done = progress.issued;
  }
  if (status.ok()) return Deliver(frame, progress, /*was_interrupted=*/false);
  if (!absl::IsCancelled(status) || InterruptCount() == interrupt_count) return status;
  return Deliver(frame, {}, /*was_interrupted=*/true);
}

absl::StatusOr<std::vector<Literal>> Run(Artifact artifact, absl::Span<const Literal> arguments) {
  KILN_ASSIGN_OR_RETURN(const std::unique_ptr<Device> device, Device::CreateFor(artifact.program.target()));
  KILN_ASSIGN_OR_RETURN(const std::shared_ptr<Program> program,
                        Program::Load(std::move(artifact), {{.device = device.get()}}));
  std::vector<std::unique_ptr<Buffer>> buffers;
  std::vector<Buffer*> pointers;
  for (const Literal& argument : arguments) {
    KILN_ASSIGN_OR_RETURN(buffers.emplace_back(),
                          Buffer::CopyOf({argument.shape(), argument.bytes().data()}, *device));
    pointers.push_back(buffers.back().get());
  }
  KILN_ASSIGN_OR_RETURN(const Execution execution,
                        program->Execute(*device, pointers, {.may_be_asynchronous = false}));
  KILN_RETURN_IF_ERROR(execution.done.Wait());
  std::vector<Literal> results;
  for (const std::unique_ptr<Buffer>& result : execution.results) {
    KILN_ASSIGN_OR_RETURN(results.emplace_back(), result->ToLiteral());
  }
  return results;
}

}  // namespace kiln::client
