#include "xla/runtime/fft/long_line.h"

#include <algorithm>

#include "xla/runtime/fft/factors.h"
#include "xla/runtime/fft/pointwise.h"
#include "xla/runtime/fft/sweep.h"
#include "xla/runtime/ranges.h"
#include "xla/runtime/scratch.h"

namespace kiln::fft {

template <typename T>
int64_t LongLine<T>::FoldedLength(LineKind kind) {
  const int64_t length = kind.complex_length();
  return IsSmooth(length) ? length : Chirp<T>::PaddedLength(length);
}

template <typename T>
LongLine<T>::LongLine(LineKind kind) : LongLine(kind, FoldedLength(kind)) {}

template <typename T>
LongLine<T>::LongLine(LineKind kind, int64_t folded_length)
    : kind_(kind),
      column_{.length = FourStepDivisor(folded_length, kBlockLines<T>),
              .inverse = kind.inverse && folded_length == kind.complex_length()},
      row_{.length = folded_length / column_.length, .inverse = column_.inverse},
      columns_(column_),
      rows_(row_) {
  columns_.AppendRotation(column_, row_.length);
  if (kind.is_packed()) untangle_factors_ = UntangleFactors<T>(kind);
  if (folded_length != kind.complex_length()) {
    chirp_.emplace(kind.complex_length(), kind.inverse);
    // Conjugating before and after the second transform does what reversing its output would.
    for (Complex& factor : chirp_->spectrum) factor = std::conj(factor);
  }
}

template <typename T>
bool LongLine<T>::Run(const T* in, T* out, T scale, bool threaded) const {
  if (kind_.is_packed()) return RunPacked(in, out, scale, threaded);
  if (kind_.is_real) return RunOdd(in, out, scale, threaded);
  return RunComplex(reinterpret_cast<const Complex*>(in), reinterpret_cast<Complex*>(out), scale, threaded);
}

template <typename T>
int64_t LongLine<T>::MostScratch(bool runs_lines) const {
  const int64_t copies =
      runs_lines ? 1 + (chirp_ ? 1 : 0) + (kind_.is_real && !kind_.is_packed() ? 1 : 0) : 0;
  return copies * column_.length * row_.length * sizeof(Complex) +
         MostSweepScratch(std::max(columns_.slot_count, rows_.slot_count));
}

template <typename T>
bool LongLine<T>::RunPacked(const T* in, T* out, T scale, bool threaded) const {
  const int64_t half = kind_.length / 2;
  const auto untangle = [&](const Complex* from, Complex* to) {
    ForEachRange(half / 2, sizeof(Complex), threaded, [&](int64_t begin, int64_t end) {
      UntanglePoints(from, half, untangle_factors_.data(), to, begin + 1, end + 1);
    });
  };
  const auto* from = reinterpret_cast<const Complex*>(in);
  auto* to = reinterpret_cast<Complex*>(out);
  if (kind_.inverse) {
    untangle(from, to);
    const T first = from[0].real() / 2, last = from[half].real() / 2;
    to[0] = {first + last, first - last};
    return RunComplex(to, to, scale, threaded);
  }
  if (!RunComplex(from, to, scale, threaded)) return false;
  untangle(to, to);
  to[half] = to[0].real() - to[0].imag();
  to[0] = to[0].real() + to[0].imag();
  return true;
}

template <typename T>
bool LongLine<T>::RunOdd(const T* in, T* out, T scale, bool threaded) const {
  const int64_t length = kind_.length, points = length / 2 + 1;
  const Scratch scratch(length * sizeof(Complex));
  Complex* line = scratch.data<Complex>();
  if (line == nullptr) return false;
  if (kind_.inverse) {
    line[0] = in[0];
    for (int64_t k = 1; k < points; ++k) {
      line[k] = {in[2 * k], in[2 * k + 1]};
      line[length - k] = std::conj(line[k]);
    }
  } else {
    std::copy_n(in, length, line);
  }
  if (!RunComplex(line, line, scale, threaded)) return false;
  if (kind_.inverse) {
    for (int64_t k = 0; k < length; ++k) out[k] = line[k].real();
  } else {
    line[0].imag(0);
    std::copy_n(line, points, reinterpret_cast<Complex*>(out));
  }
  return true;
}

template <typename T>
bool LongLine<T>::RunComplex(const Complex* in, Complex* out, T scale, bool threaded) const {
  if (!chirp_) return RunFourStep(in, out, scale, threaded);
  const int64_t length = chirp_->chirp.size(), padded = chirp_->spectrum.size();
  const Scratch scratch(padded * sizeof(Complex));
  Complex* line = scratch.data<Complex>();
  if (line == nullptr) return false;
  const auto multiply = [&](const Complex* from, bool conjugate, const std::vector<Complex>& factors,
                            Complex* to) {
    ForEachRange(factors.size(), sizeof(T), threaded, [&](int64_t begin, int64_t end) {
      MultiplyPoints(from, conjugate, factors.data(), to, begin, end);
    });
  };
  multiply(in, /*conjugate=*/false, chirp_->chirp, line);
  std::fill(line + length, line + padded, Complex());
  if (!RunFourStep(line, line, 1, threaded)) return false;
  multiply(line, /*conjugate=*/true, chirp_->spectrum, line);
  if (!RunFourStep(line, line, scale, threaded)) return false;
  multiply(line, /*conjugate=*/true, chirp_->chirp, out);
  return true;
}

// The first sweep writes its columns as rows, so the second also runs down columns and leaves them in order.
template <typename T>
bool LongLine<T>::RunFourStep(const Complex* in, Complex* out, T scale, bool threaded) const {
  const int64_t bytes = column_.length * row_.length * sizeof(Complex);
  const bool is_cold = bytes >= kLeastColdBytes;
  const Scratch scratch(in == out ? bytes : 0);
  T* const result = reinterpret_cast<T*>(out);
  T* const middle = in == out ? scratch.data<T>() : result;
  return middle != nullptr &&
         RunSweep<T>({columns_, reinterpret_cast<const T*>(in), row_.length, middle, 1, scale, is_cold},
                     row_.length, threaded) &&
         RunSweep<T>({rows_, middle, column_.length, result, column_.length, 1, is_cold}, column_.length,
                     threaded);
}

template class LongLine<float>;
template class LongLine<double>;

}  // namespace kiln::fft
