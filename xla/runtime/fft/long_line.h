// The transform of one contiguous line, for lines too few to fill a block or too long for one to stay in
// cache. The line is folded into a matrix, whose columns and then rows fill the blocks (four-step).
#pragma once

#include <complex>
#include <cstdint>
#include <optional>
#include <vector>

#include "xla/runtime/fft/chirp.h"
#include "xla/runtime/fft/line_plan.h"

namespace kiln::fft {

template <typename T>
class LongLine {
 public:
  explicit LongLine(LineKind kind);

  // The length that is folded: the complex one, or that of its convolution.
  static int64_t FoldedLength(LineKind kind);

  // Scaled as a LinePlan is, then by `scale`. A complex line may be transformed in place. False if memory
  // ran out.
  [[nodiscard]] bool Run(const T* in, T* out, T scale, bool threaded) const;
  // On a thread that calls Run, or on one that only helps.
  int64_t MostScratch(bool runs_lines) const;

 private:
  using Complex = std::complex<T>;

  LongLine(LineKind kind, int64_t folded_length);

  bool RunPacked(const T* in, T* out, T scale, bool threaded) const;
  bool RunOdd(const T* in, T* out, T scale, bool threaded) const;
  bool RunComplex(const Complex* in, Complex* out, T scale, bool threaded) const;
  bool RunFourStep(const Complex* in, Complex* out, T scale, bool threaded) const;

  LineKind kind_;
  std::optional<Chirp<T>> chirp_;
  LineKind column_, row_;
  LinePlan<T> columns_, rows_;
  std::vector<Complex> untangle_factors_;
};

}  // namespace kiln::fft
