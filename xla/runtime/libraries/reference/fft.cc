// cuFFT and hipFFT, for dense arrays whose batch is their first or their last dimension.
#include <complex>
#include <memory>

#include "xla/base/status.h"
#include "xla/runtime/fft/fft_plan.h"
#include "xla/runtime/libraries/reference/numbers.h"
#include "xla/runtime/libraries/reference/reference.h"
#include "xla/stream_executor/stream.h"

namespace kiln::libraries {
namespace reference {
namespace {

using enum ElementType;

constexpr size_t kWorkspaceBytes = 256;

struct Transform {
  int type = 0;
  FftProblem problem;
  std::shared_ptr<const FftPlan> forward, inverse;
  bool allocates = true;
  void* workspace = nullptr;
  void* stream = nullptr;
};

Transform& TransformOf(FftHandle plan) { return *reinterpret_cast<Transform*>(plan); }

int MakePlan(FftHandle plan, int rank, long long* lengths, long long* in_sizes, long long in_stride,
             long long in_distance, long long* out_sizes, long long out_stride, long long out_distance,
             int type, long long batch, size_t* workspace_bytes) {
  if (rank < 1 || rank > 3) return kInvalidValue;
  const bool is_complex = type == kC2C || type == kZ2Z, is_real_inverse = type == kC2R || type == kZ2D;
  const ElementType real = type == kZ2Z || type == kD2Z || type == kZ2D ? kF64 : kF32;
  const Dimensions signal(lengths, lengths + rank), in(in_sizes, in_sizes + rank),
      out(out_sizes, out_sizes + rank);
  Dimensions spectrum = signal;
  if (!is_complex) spectrum.back() = spectrum.back() / 2 + 1;
  const bool is_major =
      in_stride == 1 && out_stride == 1 && in_distance == Product(in) && out_distance == Product(out);
  const bool is_minor = in_stride == batch && out_stride == batch && in_distance == 1 && out_distance == 1;
  if (in != (is_real_inverse ? spectrum : signal) || out != (is_real_inverse ? signal : spectrum) ||
      (!is_major && !is_minor)) {
    return kNotSupported;
  }

  Transform& transform = TransformOf(plan);
  transform.type = type;
  transform.problem = {
      {is_complex ? ComplexType(real) : real, is_major ? Joined({batch}, signal) : Joined(signal, {batch})},
      Sequence(rank, is_major ? 1 : 0)};
  for (const bool inverse : {false, true}) {
    if (!is_complex && inverse != is_real_inverse) continue;
    transform.problem.inverse = inverse;
    absl::StatusOr<std::shared_ptr<const FftPlan>> made = FftPlan::For(transform.problem);
    if (!made.ok()) return kInvalidValue;
    (inverse ? transform.inverse : transform.forward) = *std::move(made);
  }
  *workspace_bytes = kWorkspaceBytes;
  return kSuccess;
}

// The library's inverse of a real transform is undefined if the first or the middle point of a line is not
// real, where Kiln's own ignores their imaginary parts.
template <typename Real>
bool IsHermitian(const FftProblem& problem, const void* spectrum) {
  if (problem.axes != Dimensions{problem.signal.rank() - 1}) return true;
  const int64_t length = problem.signal.dimensions.back(), points = length / 2 + 1;
  const auto* line = static_cast<const std::complex<Real>*>(spectrum);
  for (int64_t i = 0; i < problem.signal.element_count() / length; ++i, line += points) {
    if (line[0].imag() != 0 || (length % 2 == 0 && line[points - 1].imag() != 0)) return false;
  }
  return true;
}

template <typename Real>
absl::Status RunInverse(const Transform& transform, void* in, void* out) {
  const Shape& signal = transform.problem.signal;
  const bool is_real = !IsComplex(signal.type);
  KILN_REQUIRE(!is_real || IsHermitian<Real>(transform.problem, in),
               "a real inverse FFT needs a Hermitian input");
  KILN_RETURN_IF_ERROR(transform.inverse->Run(in, out));
  const Real points = Product(Pick(signal.dimensions, transform.problem.axes));
  for (Real& number : absl::MakeSpan(static_cast<Real*>(out), signal.byte_size() / sizeof(Real))) {
    number *= points;
  }
  if (is_real) Spoil(in, transform.problem.Spectrum().byte_size());
  return absl::OkStatus();
}

template <FftType kType>
int Execute(FftHandle plan, void* in, void* out, int direction) {
  const Transform& transform = TransformOf(plan);
  if (transform.type != kType || in == out || transform.stream == nullptr ||
      (direction != kFftForward && direction != kFftInverse) ||
      (!transform.allocates && !transform.workspace)) {
    return kInvalidValue;
  }
  const absl::Status status = static_cast<Stream*>(transform.stream)->Emulate([=] {
    if (transform.workspace != nullptr) Spoil(transform.workspace, kWorkspaceBytes);
    if (direction == kFftForward) return transform.forward->Run(in, out);
    return kType == kC2C || kType == kC2R ? RunInverse<float>(transform, in, out)
                                          : RunInverse<double>(transform, in, out);
  });
  return status.ok() ? kSuccess : kExecutionFailed;
}

template <FftType kType, FftDirection kDirection>
int ExecuteReal(FftHandle plan, void* in, void* out) {
  return Execute<kType>(plan, in, out, kDirection);
}

template <auto kField, typename Value>
int Set(FftHandle plan, Value value) {
  TransformOf(plan).*kField = value;
  return kSuccess;
}

FftApi MakeFftApi() {
  return {
      .name = "The emulator's FFT library",
      .Create = [](FftHandle* plan) -> int {
        *plan = reinterpret_cast<FftHandle>(new Transform());
        return kSuccess;
      },
      .Destroy = [](FftHandle plan) { return Destroy<Transform>(&TransformOf(plan)); },
      .SetAutoAllocation = Set<&Transform::allocates>,
      .MakePlanMany64 = MakePlan,
      .SetWorkArea = Set<&Transform::workspace>,
      .SetStream = Set<&Transform::stream>,
      .ExecC2C = Execute<kC2C>,
      .ExecZ2Z = Execute<kZ2Z>,
      .ExecR2C = ExecuteReal<kR2C, kFftForward>,
      .ExecD2Z = ExecuteReal<kD2Z, kFftForward>,
      .ExecC2R = ExecuteReal<kC2R, kFftInverse>,
      .ExecZ2D = ExecuteReal<kZ2D, kFftInverse>,
  };
}

}  // namespace
}  // namespace reference

template <>
absl::StatusOr<FftApi> ReferenceApi(Vendor) {
  return reference::MakeFftApi();
}

}  // namespace kiln::libraries
