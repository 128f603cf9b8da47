#include "xla/profiler/timing.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "xla/base/status.h"
#include "xla/runtime/platforms.h"
#include "xla/runtime/proto_conversion.h"

namespace kiln::profiler {

absl::StatusOr<RepeatedRun> RepeatedRun::Load(Artifact artifact) {
  LoadedVariant loaded{.target = artifact.program.target().empty() ? "host" : artifact.program.target()};
  KILN_ASSIGN_OR_RETURN(loaded.device, OpenDevice(PlatformFor(loaded.target), 0));
  KILN_ASSIGN_OR_RETURN(loaded.executable, Executable::Load(std::move(artifact), *loaded.device));
  KILN_REQUIRE(!loaded.executable->calls_host(),
               "a program with Python callbacks runs only under JAX: use KILN_PROFILE=1");
  RepeatedRun run;
  KILN_ASSIGN_OR_RETURN(run.runner_, Runner::Create(std::move(loaded)));
  for (const proto::Shape& shape : run.program().parameters()) run.parameters_.push_back(*FromProto(shape));
  for (const proto::Shape& shape : run.program().results()) {
    run.result_addresses_.push_back(run.results_.emplace_back(*FromProto(shape)).mutable_data());
  }
  return run;
}

absl::Status RepeatedRun::SetArguments(absl::Span<const absl::Span<const std::byte>> arguments) {
  KILN_REQUIRE(arguments.size() == parameters_.size(), "the program takes ", parameters_.size(),
               " arrays, not ", arguments.size());
  argument_addresses_.clear();
  for (size_t i = 0; i < arguments.size(); ++i) {
    KILN_REQUIRE(arguments[i].size() == parameters_[i].byte_size(), "argument ", i, " has ",
                 arguments[i].size(), " bytes, and its parameter is ", parameters_[i]);
    argument_addresses_.push_back(const_cast<std::byte*>(arguments[i].data()));
  }
  return absl::OkStatus();
}

absl::Status RepeatedRun::RunOnce() {
  return runner_->Run(argument_addresses_, result_addresses_, Runner::Memory::kHost);
}

absl::StatusOr<std::vector<double>> RepeatedRun::Time(double seconds) {
  constexpr size_t kFewestRuns = 3, kMostRuns = 1'000'000;
  KILN_RETURN_IF_ERROR(RunOnce());
  std::vector<double> times;
  for (double total = 0; times.size() < kFewestRuns || (total < seconds && times.size() < kMostRuns);
       total += times.back()) {
    const auto start = std::chrono::steady_clock::now();
    KILN_RETURN_IF_ERROR(RunOnce());
    times.push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  std::ranges::sort(times);
  return times;
}

}  // namespace kiln::profiler
