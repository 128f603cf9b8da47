// Fourier transforms by cuFFT and hipFFT.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "xla/base/shape.h"
#include "xla/stream_executor/libraries/fft_api.h"

namespace kiln::libraries {

// Neither direction divides by the number of points. The spectrum of a real signal has n / 2 + 1 points along
// the last length. Its inverse is defined only if it is Hermitian, and overwrites it: the operand is then
// also the second result.
struct TransformProblem {
  using Api = FftApi;
  static constexpr size_t kMostLengths = 3;

  ElementType signal_type = ElementType::kC64;  // f32, f64, c64 or c128.
  Dimensions lengths;
  int64_t batch = 1;
  bool is_batch_minor = false;  // The batch is the last dimension, and not the first.
  bool inverse = false;

  bool OverwritesOperand() const { return inverse && !IsComplex(signal_type); }
  Dimensions SpectrumLengths() const;
  std::vector<Shape> Operands() const;
  std::vector<Shape> Results() const;
};

// The library has one algorithm, which may need more than the limit.
absl::StatusOr<std::unique_ptr<Plan>> MakePlan(Library<FftApi>& library, const TransformProblem& problem,
                                               int64_t workspace_limit);

}  // namespace kiln::libraries
