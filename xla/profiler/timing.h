// Runs a program again and again on the same arguments.
#pragma once

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "xla/api/runner.h"
#include "xla/base/literal.h"

namespace kiln::profiler {

class RepeatedRun {
 public:
  static absl::StatusOr<RepeatedRun> Load(Artifact artifact);

  const proto::Program& program() const { return runner_->loaded().executable->artifact().program; }
  const std::vector<Shape>& parameters() const { return parameters_; }
  // In host memory, which must outlive the runs.
  absl::Status SetArguments(absl::Span<const absl::Span<const std::byte>> arguments);

  absl::Status RunOnce();
  // After one run to warm up: the time of each of as many as fit in `seconds`, at least three, in ascending
  // order.
  absl::StatusOr<std::vector<double>> Time(double seconds);

 private:
  std::unique_ptr<Runner> runner_;
  std::vector<Shape> parameters_;
  std::vector<Literal> results_;
  std::vector<void*> argument_addresses_, result_addresses_;
};

}  // namespace kiln::profiler
