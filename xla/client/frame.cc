#include "xla/client/frame.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "xla/base/status.h"
#include "xla/runtime/interrupts.h"
#include "xla/stream_executor/loop_signal.h"

namespace kiln::client {
namespace {

// Whether a run may write over the contents of a buffer that has been surrendered to it. Earlier runs that
// read them must come first. A queued run is behind them all, and so is one that goes straight to a GPU's
// stream while the queue is empty.
bool MayOverwrite(const Buffer& buffer, const Contents& contents, bool is_queued) {
  if (contents.is_borrowed) return false;
  if (contents.memory.use_count() == 1) return true;
  Device& device = buffer.device();
  return !buffer.IsBeingCopied() && (is_queued || (device.is_gpu() && device.queue().last().IsReady()));
}

int64_t StopsOf(absl::Span<const LoopSignal* const> signals) {
  int64_t stops = 0;
  for (const LoopSignal* signal : signals) stops += signal->stops;
  return stops;
}

// Outlives a run's work on all of its GPUs.
class Retirement {
 public:
  Retirement(Frame frame, std::shared_ptr<const void> program, Completion done)
      : frame_(std::move(frame)), program_(std::move(program)), done_(std::move(done)) {}

  ~Retirement() {
    frame_.in_use.clear();
    program_ = nullptr;
    for (const Completion& earlier : frame_.upstream) {
      if (earlier.IsReady()) Report(earlier.Wait());
    }
    done_.Finish(StopsOf(frame_.loop_signals) == frame_.loop_stops ? absl::OkStatus() : RunCancelled());
  }

  // A fault is reported at once, since the other GPUs may be waiting for the one that has it.
  void Report(const absl::Status& status) const {
    if (!status.ok()) done_.Finish(status);
  }

 private:
  Frame frame_;
  std::shared_ptr<const void> program_;
  const Completion done_;
};

}  // namespace

absl::Status Frame::TakeArguments(absl::Span<Buffer* const> arguments) {
  const bool is_gpu = devices[0]->is_gpu();
  if (is_gpu) {
    for (const Device* gpu : devices) loop_signals.push_back(gpu->processor().loop_signal());
    loop_stops = StopsOf(loop_signals);
  }
  const auto note = [](std::vector<Completion>& list, const Completion& completion) {
    if (!completion.HasSucceeded() && (list.empty() || list.back() != completion)) list.push_back(completion);
  };
  holds.reserve(arguments.size());
  parameters.reserve(arguments.size());
  for (int i = 0; i < arguments.size(); ++i) {
    const Buffer& argument = *arguments[i];
    KILN_ASSIGN_OR_RETURN(holds.emplace_back(), argument.Hold());
    parameters.push_back(holds.back()->memory.get());
    const bool is_in_stream = is_gpu && !argument.ready().IsReady();
    note(dependencies, is_in_stream ? argument.issued() : argument.ready());
    if (is_in_stream) note(upstream, argument.ready());
    if (is_gpu && argument.is_on_host()) {
      const int device = static_cast<int>(i / (arguments.size() / devices.size()));
      staged.push_back({device, i, /*is_result=*/false, argument.shape().byte_size()});
    }
  }
  return absl::OkStatus();
}

absl::Status Frame::PlaceResults(const proto::Program& program, absl::Span<const Shape> shapes,
                                 absl::Span<const Place> places, absl::Span<Buffer* const> arguments,
                                 absl::Span<const int64_t> kept, bool is_queued) {
  const size_t parameter_count = program.parameters_size();
  List<bool> is_kept(parameter_count);
  for (const int64_t position : kept) {
    if (position >= 0 && position < is_kept.size()) is_kept[position] = true;
  }
  for (size_t device = 0; device < devices.size(); ++device) {
    for (const proto::Alias& alias : program.aliases()) {
      const size_t argument = device * parameter_count + alias.parameter();
      const bool is_shared = holds[argument].use_count() > 2;
      KILN_REQUIRE(
          is_kept[alias.parameter()] || !is_shared || absl::c_count(arguments, arguments[argument]) == 1,
          "argument ", alias.parameter(), " is donated, and is also passed as another argument");
    }
  }
  result_memory.resize(devices.size() * shapes.size());
  results.reserve(result_memory.size());
  for (int device = 0; device < devices.size(); ++device) {
    const bool is_gpu = devices[device]->is_gpu();
    std::shared_ptr<void>* const memory = result_memory.data() + device * shapes.size();
    for (const proto::Alias& alias : program.aliases()) {
      const size_t argument = device * parameter_count + alias.parameter();
      const Contents& contents = *holds[argument];
      if (is_kept[alias.parameter()] || !arguments[argument]->Surrender()) continue;
      if (is_gpu && contents.place != places[alias.result()]) continue;
      if (MayOverwrite(*arguments[argument], contents, is_queued)) memory[alias.result()] = contents.memory;
    }
    for (size_t i = 0; i < shapes.size(); ++i) {
      if (memory[i] == nullptr) {
        KILN_ASSIGN_OR_RETURN(memory[i], devices[device]->Allocate(shapes[i].byte_size(), places[i]));
      }
      if (is_gpu && places[i] == Place::kHost) {
        staged.push_back(
            {device, static_cast<int>(results.size()), /*is_result=*/true, shapes[i].byte_size()});
      }
      results.push_back(memory[i].get());
    }
  }
  return absl::OkStatus();
}

Frame Frame::Detach() {
  Frame detached{.devices = devices,
                 .parameters = std::move(parameters),
                 .results = std::move(results),
                 .dependencies = std::move(dependencies),
                 .upstream = std::move(upstream),
                 .staged = std::move(staged),
                 .loop_signals = std::move(loop_signals),
                 .loop_stops = loop_stops};
  detached.in_use.reserve(result_memory.size() + holds.size());
  detached.in_use.assign(result_memory.begin(), result_memory.end());
  for (const std::shared_ptr<const Contents>& hold : holds) detached.in_use.push_back(hold->memory);
  return detached;
}

absl::Status Frame::Stage(absl::FunctionRef<absl::Status()> launch) {
  std::erase_if(staged, [](const Staged& array) { return array.size == 0; });
  std::vector<DeviceMemory> copies;
  std::vector<void*> originals;
  for (const Staged& array : staged) {
    Stream& stream = *devices[array.device]->streams().compute;
    KILN_ASSIGN_OR_RETURN(copies.emplace_back(), stream.ordered_memory()->Allocate(array.size));
    void*& address = (array.is_result ? results : parameters)[array.position];
    originals.push_back(std::exchange(address, copies.back().get()));
    if (!array.is_result) KILN_RETURN_IF_ERROR(stream.Copy(originals.back(), address, array.size));
  }
  KILN_RETURN_IF_ERROR(launch());
  for (size_t i = 0; i < staged.size(); ++i) {
    if (!staged[i].is_result) continue;
    Stream& stream = *devices[staged[i].device]->streams().compute;
    KILN_RETURN_IF_ERROR(stream.Copy(copies[i].get(), originals[i], staged[i].size));
  }
  return absl::OkStatus();
}

void Frame::Retire(std::shared_ptr<const void> program, const Completion& done) && {
  const auto gpus = devices;
  auto retirement = std::make_shared<Retirement>(std::move(*this), std::move(program), done);
  for (Device* gpu : gpus) {
    gpu->streams().compute->OnCompletion([retirement](const absl::Status& status) mutable {
      retirement->Report(status);
      retirement = nullptr;
    });
  }
}

}  // namespace kiln::client
