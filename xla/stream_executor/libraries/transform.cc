#include "xla/stream_executor/libraries/transform.h"

#include <mutex>

#include "xla/base/status.h"

namespace kiln::libraries {
namespace {

FftType TypeOf(const TransformProblem& problem) {
  const bool is_double = ComponentType(problem.signal_type) == ElementType::kF64;
  if (IsComplex(problem.signal_type)) return is_double ? kZ2Z : kC2C;
  if (problem.inverse) return is_double ? kZ2D : kC2R;
  return is_double ? kD2Z : kR2C;
}

Shape SideOf(const TransformProblem& problem, bool is_signal) {
  const Dimensions lengths = is_signal ? problem.lengths : problem.SpectrumLengths();
  return {is_signal ? problem.signal_type : ComplexType(ComponentType(problem.signal_type)),
          problem.is_batch_minor ? Joined(lengths, {problem.batch}) : Joined({problem.batch}, lengths)};
}

class TransformPlan final : public Plan {
 public:
  TransformPlan(Library<FftApi>& library, FftHandle handle, const TransformProblem& problem)
      : api_(library.api),
        device_(library.device),
        handle_(handle),
        type_(TypeOf(problem)),
        direction_(problem.inverse ? kFftInverse : kFftForward) {}
  ~TransformPlan() override {
    device_.MakeCurrent().IgnoreError();
    api_.Destroy(handle_);
  }

  absl::Status Make(const TransformProblem& problem) {
    const Dimensions spectrum = problem.SpectrumLengths();
    const Dimensions &in = problem.inverse ? spectrum : problem.lengths,
                     &out = problem.inverse ? problem.lengths : spectrum;
    std::vector<long long> lengths(problem.lengths.begin(), problem.lengths.end()),
        in_sizes(in.begin(), in.end()), out_sizes(out.begin(), out.end());
    const bool is_minor = problem.is_batch_minor;
    const int64_t stride = is_minor ? problem.batch : 1;
    KILN_LIBRARY_CALL(api_, SetAutoAllocation, handle_, 0);
    KILN_LIBRARY_CALL(api_, MakePlanMany64, handle_, lengths.size(), lengths.data(), in_sizes.data(), stride,
                      is_minor ? 1 : Product(in), out_sizes.data(), stride, is_minor ? 1 : Product(out),
                      type_, problem.batch, &workspace_bytes_);
    return absl::OkStatus();
  }

  int64_t workspace_bytes() const override { return workspace_bytes_; }

  absl::Status Enqueue(Stream& stream, int, void* const* buffers, void* workspace) override {
    const std::lock_guard lock(mutex_);  // The library's plan holds this call's stream and workspace.
    KILN_LIBRARY_CALL(api_, SetStream, handle_, stream.native_handle());
    if (workspace_bytes_ > 0) KILN_LIBRARY_CALL(api_, SetWorkArea, handle_, workspace);
    void *const in = buffers[0], *const out = buffers[1];
    switch (type_) {
      case kC2C: KILN_LIBRARY_CALL(api_, ExecC2C, handle_, in, out, direction_); break;
      case kZ2Z: KILN_LIBRARY_CALL(api_, ExecZ2Z, handle_, in, out, direction_); break;
      case kR2C: KILN_LIBRARY_CALL(api_, ExecR2C, handle_, in, out); break;
      case kD2Z: KILN_LIBRARY_CALL(api_, ExecD2Z, handle_, in, out); break;
      case kC2R: KILN_LIBRARY_CALL(api_, ExecC2R, handle_, in, out); break;
      case kZ2D: KILN_LIBRARY_CALL(api_, ExecZ2D, handle_, in, out); break;
    }
    return absl::OkStatus();
  }

 private:
  const FftApi& api_;
  Device& device_;
  const FftHandle handle_;
  const FftType type_;
  const FftDirection direction_;
  size_t workspace_bytes_ = 0;
  std::mutex mutex_;
};

}  // namespace

Dimensions TransformProblem::SpectrumLengths() const {
  Dimensions spectrum = lengths;
  if (!IsComplex(signal_type)) spectrum.back() = spectrum.back() / 2 + 1;
  return spectrum;
}

std::vector<Shape> TransformProblem::Operands() const { return {SideOf(*this, /*is_signal=*/!inverse)}; }

std::vector<Shape> TransformProblem::Results() const {
  std::vector<Shape> shapes = {SideOf(*this, /*is_signal=*/inverse)};
  if (OverwritesOperand()) shapes.push_back(Operands().front());
  return shapes;
}

absl::StatusOr<std::unique_ptr<Plan>> MakePlan(Library<FftApi>& library, const TransformProblem& problem,
                                               int64_t) {
  FftHandle handle = 0;
  KILN_LIBRARY_CALL(library.api, Create, &handle);
  auto plan = std::make_unique<TransformPlan>(library, handle, problem);
  KILN_RETURN_IF_ERROR(plan->Make(problem));
  return plan;
}

}  // namespace kiln::libraries
