#include "xla/tuning/bench.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <complex>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "xla/base/status.h"
#include "xla/runtime/executable.h"
#include "xla/runtime/proto_conversion.h"

namespace kiln::tuning {
namespace {

constexpr int kLeastRuns = 3;

double Now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// Of the relative L2 error. That of f32 allows for a GPU's TF32 products.
double ToleranceOf(ElementType type) {
  const int bits = FormatOf(ComponentType(type)).mantissa_bits;
  return bits > 23 ? 1e-9 : std::max(std::ldexp(2.0, -bits), 2e-3);
}

}  // namespace

absl::StatusOr<Bench> Bench::Create(Device& device, std::vector<Literal> arguments) {
  Bench bench(device, std::move(arguments));
  KILN_ASSIGN_OR_RETURN(bench.stream_, device.CreateStream());
  for (size_t i = 0; i < bench.arguments_.size(); ++i) {
    KILN_ASSIGN_OR_RETURN(bench.memory_.emplace_back(),
                          device.memory().Allocate(bench.arguments_[i].shape().byte_size()));
    KILN_RETURN_IF_ERROR(bench.Upload(i));
  }
  return bench;
}

absl::Status Bench::Upload(size_t argument) {
  const absl::Span<const std::byte> bytes = arguments_[argument].bytes();
  return stream_->Copy(bytes.data(), memory_[argument].get(), std::ssize(bytes));
}

absl::StatusOr<Bench::Outcome> Bench::Run(Artifact artifact, double seconds) {
  KILN_ASSIGN_OR_RETURN(const std::unique_ptr<Executable> executable,
                        Executable::Load(std::move(artifact), device_));
  const proto::Program& program = executable->artifact().program;
  std::vector<void*> parameters, results(program.results_size());
  std::vector<DeviceMemory> own_results;
  Outcome outcome{.seconds = INFINITY};
  const absl::Cleanup drain = [&] { stream_->Synchronize().IgnoreError(); };

  for (const DeviceMemory& memory : memory_) parameters.push_back(memory.get());
  // Donated, or the time would be that of copying them.
  for (const proto::Alias& alias : program.aliases()) {
    results[alias.result()] = parameters[alias.parameter()];
    KILN_RETURN_IF_ERROR(Upload(alias.parameter()));
  }
  for (size_t i = 0; i < results.size(); ++i) {
    KILN_ASSIGN_OR_RETURN(const Shape shape, FromProto(program.results(i)));
    outcome.results.emplace_back(shape);
    if (results[i] != nullptr) continue;
    KILN_ASSIGN_OR_RETURN(own_results.emplace_back(), device_.memory().Allocate(shape.byte_size()));
    results[i] = own_results.back().get();
    // The pool hands back the last candidate's results, which would cover for one that writes none.
    KILN_RETURN_IF_ERROR(stream_->Fill(results[i], 0xff, shape.byte_size()));
  }
  KILN_RETURN_IF_ERROR(stream_->Synchronize());

  RunContext context;
  if (!device_.is_host()) context.stream = stream_.get();
  const auto run = [&](int64_t times) {
    for (int64_t i = 0; i < times; ++i) KILN_RETURN_IF_ERROR(executable->Run(parameters, results, context));
    return stream_->Synchronize();
  };
  KILN_RETURN_IF_ERROR(run(1));
  for (size_t i = 0; i < results.size(); ++i) {
    Literal& result = outcome.results[i];
    KILN_RETURN_IF_ERROR(stream_->Copy(results[i], result.mutable_data(), result.shape().byte_size()));
  }
  KILN_RETURN_IF_ERROR(stream_->Synchronize());

  // Short runs go in batches, which hide the cost of waiting for a GPU.
  constexpr double kShortestBatch = 2e-4;
  int64_t batch = 1;
  const double deadline = Now() + seconds;
  for (int runs = 0; runs < kLeastRuns || Now() < deadline; ++runs) {
    const double start = Now();
    KILN_RETURN_IF_ERROR(run(batch));
    const double elapsed = Now() - start;
    outcome.seconds = std::min(outcome.seconds, elapsed / static_cast<double>(batch));
    if (elapsed < kShortestBatch) batch *= 2;
  }
  return outcome;
}

bool Agree(const Literal& actual, const Literal& expected) {
  if (actual == expected) return true;
  const Shape& shape = expected.shape();
  if (actual.shape() != shape || !(IsFloat(shape.type) || IsComplex(shape.type))) return false;
  double error = 0, norm = 0;
  for (int64_t i = 0; i < shape.element_count(); ++i) {
    const std::complex<double> a = actual.GetComplex(i), b = expected.GetComplex(i);
    if (std::isfinite(std::norm(b))) {
      error += std::norm(a - b);
      norm += std::norm(b);
    } else if (a != b && !(std::isnan(std::norm(a)) && std::isnan(std::norm(b)))) {
      return false;
    }
  }
  return std::sqrt(error) <= ToleranceOf(shape.type) * std::sqrt(norm);
}

}  // namespace kiln::tuning
