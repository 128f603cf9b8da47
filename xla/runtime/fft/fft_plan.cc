#include "xla/runtime/fft/fft_plan.h"

#include <algorithm>

#include "absl/base/no_destructor.h"
#include "absl/memory/memory.h"
#include "absl/strings/str_join.h"
#include "xla/base/status.h"
#include "xla/stream_executor/weak_cache.h"

namespace kiln {
namespace {

absl::Status Validate(const FftProblem& problem) {
  const ElementType component = ComponentType(problem.signal.type);
  if (component != ElementType::kF32 && component != ElementType::kF64) {
    return InvalidArgument("an FFT's signal must be f32, f64, c64 or c128, not ", problem.signal);
  }
  Dimensions axes = problem.axes;
  std::sort(axes.begin(), axes.end());
  if (axes.empty() || axes.front() < 0 || axes.back() >= problem.signal.rank() ||
      std::adjacent_find(axes.begin(), axes.end()) != axes.end()) {
    return InvalidArgument("an FFT needs distinct axes of ", problem.signal, ", not {",
                           absl::StrJoin(problem.axes, ","), "}");
  }
  return absl::OkStatus();
}

}  // namespace

Shape FftProblem::Spectrum() const {
  if (IsComplex(signal.type)) return signal;
  Shape spectrum = signal.WithType(ComplexType(signal.type));
  int64_t& points = spectrum.dimensions[axes.back()];
  if (points > 0) points = points / 2 + 1;
  return spectrum;
}

fft::Problem FftProblem::View() const {
  return {signal.dimensions, axes, !IsComplex(signal.type), ComponentType(signal.type) == ElementType::kF64,
          inverse};
}

absl::Status FftPlan::Run(const void* in, void* out, bool threaded) const {
  if (transform_->Run(in, out, threaded)) return absl::OkStatus();
  return absl::ResourceExhaustedError("out of memory for the working space of an FFT");
}

absl::StatusOr<std::shared_ptr<const FftPlan>> FftPlan::For(const FftProblem& problem) {
  KILN_RETURN_IF_ERROR(Validate(problem));
  static absl::NoDestructor<WeakCache<const FftPlan>> plans;
  return plans->Get(problem, [&] { return absl::WrapUnique(new const FftPlan(problem)); });
}

}  // namespace kiln
