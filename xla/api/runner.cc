#include "xla/api/runner.h"

#include <algorithm>

#include "xla/base/status.h"
#include "xla/runtime/interrupts.h"
#include "xla/runtime/proto_conversion.h"
#include "xla/stream_executor/loop_signal.h"

namespace kiln {
namespace {

constexpr int64_t kGpuAlignment = 16;

}  // namespace

absl::StatusOr<std::unique_ptr<Runner>> Runner::Create(LoadedVariant loaded) {
  std::unique_ptr<Runner> runner(new Runner(std::move(loaded)));
  const proto::Program& program = runner->loaded_.executable->artifact().program;
  if (runner->loaded_.executable->calls_host()) {
    return Unimplemented(program.name(),
                         " has Python callbacks, which exist only in the process that made it");
  }
  for (const auto& [shapes, arrays] : {std::pair(&program.parameters(), &runner->parameters_),
                                       std::pair(&program.results(), &runner->results_)}) {
    for (const proto::Shape& message : *shapes) {
      KILN_ASSIGN_OR_RETURN(const Shape shape, FromProto(message));
      arrays->push_back({shape.byte_size(), ByteWidth(ComponentType(shape.type))});
    }
  }
  if (Device& device = *runner->loaded_.device; !device.is_host()) {
    KILN_ASSIGN_OR_RETURN(runner->stream_, device.CreateStream());
  }
  return runner;
}

absl::Status Runner::Check(std::string_view role, absl::Span<const Array> arrays, Addresses addresses,
                           int64_t least_alignment) const {
  KILN_REQUIRE(addresses.size() == arrays.size(), loaded_.executable->artifact().program.name(), " has ",
               arrays.size(), " ", role, "s, not ", addresses.size());
  for (size_t i = 0; i < arrays.size(); ++i) {
    if (arrays[i].size == 0) continue;
    const int64_t alignment = std::max(arrays[i].alignment, least_alignment);
    KILN_REQUIRE(addresses[i] != nullptr, role, " ", i, " is null");
    KILN_REQUIRE((reinterpret_cast<uintptr_t>(addresses[i]) & (alignment - 1)) == 0, role, " ", i,
                 " is not aligned to ", alignment, " bytes");
  }
  return absl::OkStatus();
}

absl::Status Runner::Enqueue(Addresses arguments, Addresses results) const {
  return loaded_.executable->Run(
      arguments, results, {.device_ordinal = loaded_.device->description().ordinal, .stream = stream_.get()});
}

absl::Status Runner::EnqueueWithCopies(Addresses arguments, Addresses results,
                                       std::vector<DeviceMemory>& copies) const {
  std::vector<void*> parameters, outputs;
  for (const auto& [arrays, addresses] :
       {std::pair(&parameters_, &parameters), std::pair(&results_, &outputs)}) {
    for (const Array& array : *arrays) {
      KILN_ASSIGN_OR_RETURN(copies.emplace_back(), loaded_.device->memory().Allocate(array.size));
      addresses->push_back(copies.back().get());
    }
  }
  for (size_t i = 0; i < parameters.size(); ++i) {
    KILN_RETURN_IF_ERROR(stream_->Copy(arguments[i], parameters[i], parameters_[i].size));
  }
  KILN_RETURN_IF_ERROR(Enqueue(parameters, outputs));
  for (size_t i = 0; i < outputs.size(); ++i) {
    KILN_RETURN_IF_ERROR(stream_->Copy(outputs[i], results[i], results_[i].size));
  }
  return absl::OkStatus();
}

absl::Status Runner::Run(Addresses arguments, Addresses results, Memory memory) const {
  const bool are_on_gpu = stream_ != nullptr && memory == Memory::kDevice;
  KILN_RETURN_IF_ERROR(Check("argument", parameters_, arguments, are_on_gpu ? kGpuAlignment : 1));
  KILN_RETURN_IF_ERROR(Check("result", results_, results, are_on_gpu ? kGpuAlignment : 1));
  if (stream_ == nullptr) return loaded_.executable->Run(arguments, results, {});

  const std::lock_guard lock(stream_mutex_);
  // A loop inside a kernel outlasts Executable::Run, so Ctrl-C must reach it during the wait too.
  LoopSignal& signal = *loaded_.device->loop_signal();
  const int32_t stops = signal.stops;
  std::atomic<int32_t> was_interrupted = 0;
  const InterruptScope interrupt_scope(was_interrupted, &signal);
  std::vector<DeviceMemory> copies;
  absl::Status status =
      are_on_gpu ? Enqueue(arguments, results) : EnqueueWithCopies(arguments, results, copies);
  status.Update(stream_->Synchronize());  // Even after a failure, some work may be using the memory.
  return signal.stops == stops ? status : RunCancelled();
}

}  // namespace kiln
