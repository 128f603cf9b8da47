// Discrete Fourier transforms over any axes of a row-major array.
#pragma once

#include <cstdint>
#include <memory>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "xla/base/shape.h"
#include "xla/runtime/fft/transform.h"

namespace kiln {

// Inverse transforms divide by the number of points. Along its last axis, the spectrum of a real signal of n
// points has n / 2 + 1, and the inverse ignores the imaginary parts that symmetry says are zero.
struct FftProblem {
  Shape signal;     // What a forward transform takes and an inverse one gives: f32, f64, c64 or c128.
  Dimensions axes;  // Distinct, in any order.
  bool inverse = false;

  Shape Spectrum() const;
  fft::Problem View() const;

  bool operator==(const FftProblem&) const = default;
  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const FftProblem& problem) {
    return Hash::combine(std::move(hash), problem.signal, problem.axes, problem.inverse);
  }
};

// Thread-safe. Results do not depend on the number of threads.
class FftPlan {
 public:
  using Key = FftProblem;

  // Equal problems share one plan for as long as anyone holds it.
  static absl::StatusOr<std::shared_ptr<const FftPlan>> For(const FftProblem& problem);

  // The arrays must not overlap. Fails only for lack of memory.
  absl::Status Run(const void* in, void* out, bool threaded = true) const;

  const Key& key() const { return problem_; }

 private:
  explicit FftPlan(const FftProblem& problem)
      : problem_(problem), transform_(fft::Transform::For(problem.View())) {}

  FftProblem problem_;
  std::unique_ptr<const fft::Transform> transform_;
};

}  // namespace kiln
