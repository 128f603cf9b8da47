#include "xla/runtime/fft/line_plan.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "xla/base/arithmetic.h"
#include "xla/runtime/fft/chirp.h"
#include "xla/runtime/fft/factors.h"
#include "xla/runtime/fft/unit_roots.h"

namespace kiln::fft {
namespace {

// The slot of each point before and after a complex transform.
struct Slots {
  std::vector<int64_t> input, output;
};

// The inverse transform is the forward one with point k of its output at -k.
void Reverse(std::vector<int64_t>& slots) { std::reverse(slots.begin() + 1, slots.end()); }

Port ComplexPort(const std::vector<int64_t>& slots, int64_t points) {
  Port port{.vectors = std::vector<int64_t>(2 * points)};
  for (int64_t i = 0; i < 2 * points; ++i) port.vectors[i] = 2 * slots[i / 2] + i % 2;
  return port;
}

Port RealPort(std::vector<int64_t> slots) {
  for (int64_t& slot : slots) slot *= 2;
  return {.parts = 1, .vectors = std::move(slots)};
}

// A pass over `points` points of one prime's dimension, which are `spacing` slots apart.
template <typename T>
Pass<T> MakePass(int64_t radix, int64_t points, int64_t spacing) {
  const int64_t rest = points / radix;
  const UnitRoots<T> roots(points);
  Pass<T> pass{.radix = radix, .stride = rest * spacing};
  for (int64_t k = 0; k < radix; ++k) pass.roots.push_back(roots[k * rest]);
  if (rest == 1) return pass;
  pass.twiddles.resize(pass.stride * (radix - 1));
  for (int64_t j = 0; j < rest; ++j) {
    std::complex<T>* row = &pass.twiddles[j * spacing * (radix - 1)];
    for (int64_t k = 1; k < radix; ++k) row[k - 1] = roots[j * k];
    for (int64_t copy = 1; copy < spacing; ++copy) std::copy_n(row, radix - 1, row + copy * (radix - 1));
  }
  return pass;
}

// Each prime's power is a dimension of its own, with no twiddle factors between them (Good and Thomas).
template <typename T>
Slots AppendSmooth(LinePlan<T>& plan, int64_t length) {
  Butterflies<T> step{.first_slot = plan.slot_count};
  Slots slots = {.output = std::vector<int64_t>(length, step.first_slot)};
  std::vector<int64_t> point_in_slot = {0};
  int64_t spacing = length;
  for (const std::vector<int64_t>& radices : Radices(length)) {
    const int64_t size = ProductOf(radices);
    spacing /= size;

    std::vector<int64_t> offsets = {0};  // Of each frequency of this dimension: its digits, reversed.
    for (int64_t radix : radices) {
      const int64_t known = offsets.size();
      step.passes.push_back(MakePass<T>(radix, size / known, spacing));
      for (int64_t i = 0; i < known * (radix - 1); ++i) {
        offsets.push_back(offsets[i] + step.passes.back().stride);
      }
    }
    for (int64_t first = 0; first < length; first += size) {
      for (int64_t k = 0; k < size; ++k) slots.output[first + k] += offsets[k];
    }

    for (int64_t point : std::exchange(point_in_slot, {})) {
      for (int64_t j = 0, hop = length / size; j < size; ++j, point += hop) {
        point_in_slot.push_back(point < length ? point : point - length);
      }
    }
  }
  slots.input.resize(length);
  for (int64_t slot = 0; slot < length; ++slot) slots.input[point_in_slot[slot]] = step.first_slot + slot;
  plan.slot_count += length;
  if (length > 1) plan.steps.push_back(std::move(step));
  return slots;
}

template <typename T>
Multiply<T> MakeMultiply(const std::vector<int64_t>& from, const std::vector<int64_t>& to,
                         const std::vector<std::complex<T>>& factors) {
  Multiply<T> step;
  for (size_t i = 0; i < factors.size(); ++i) step.entries.push_back({from[i], to[i], factors[i]});
  return step;
}

template <typename T>
Slots AppendBluestein(LinePlan<T>& plan, int64_t length) {
  const Chirp<T> tables(length, /*inverse=*/false);
  const int64_t padded = tables.spectrum.size();
  Slots first = AppendSmooth(plan, padded), second = AppendSmooth(plan, padded);
  Reverse(second.output);
  plan.steps.insert(plan.steps.end() - 1, MakeMultiply(first.output, second.input, tables.spectrum));
  plan.steps.push_back(MakeMultiply(second.output, second.output, tables.chirp));
  plan.steps.insert(plan.steps.begin(), MakeMultiply(first.input, first.input, tables.chirp));
  const std::vector<int64_t> padding(first.input.begin() + length, first.input.end());
  plan.steps.insert(plan.steps.begin(), Clear{ComplexPort(padding, padding.size()).vectors});
  first.input.resize(length);
  second.output.resize(length);
  return {std::move(first.input), std::move(second.output)};
}

// Even samples are real parts, and odd samples imaginary ones.
template <typename T>
void WrapPacked(LinePlan<T>& plan, LineKind kind, Slots slots) {
  const int64_t half = kind.length / 2;
  std::vector<int64_t>& spectrum = kind.inverse ? slots.input : slots.output;
  spectrum.push_back(plan.slot_count++);
  Untangle<T> untangle;
  for (std::complex<T> factor : UntangleFactors<T>(kind)) {
    const int64_t k = untangle.entries.size();
    untangle.entries.push_back({spectrum[k], spectrum[half - k], spectrum[half - k], factor});
  }
  Clear real_ends = {{2 * spectrum.front() + 1, 2 * spectrum.back() + 1}};
  if (kind.inverse) {
    plan.steps.insert(plan.steps.begin(), std::move(untangle));
    plan.steps.insert(plan.steps.begin(), std::move(real_ends));
  } else {
    untangle.entries.front().high_from = spectrum.front();
    plan.steps.push_back(std::move(untangle));
    plan.steps.push_back(std::move(real_ends));
  }
  plan.input = {kind.input_parts(), ComplexPort(slots.input, slots.input.size()).vectors};
  plan.output = {kind.output_parts(), ComplexPort(slots.output, slots.output.size()).vectors};
}

// The signal becomes a complex one of the same length. Two lines could share one, but then a NaN or a large
// value in either would spoil the other.
template <typename T>
void WrapOdd(LinePlan<T>& plan, LineKind kind, const Slots& slots) {
  const int64_t points = kind.length / 2 + 1;
  if (kind.inverse) {
    Mirror mirror;
    for (int64_t k = 1; k < points; ++k) {
      mirror.entries.push_back({slots.input[k], slots.input[kind.length - k]});
    }
    plan.steps.insert(plan.steps.begin(), std::move(mirror));
    plan.steps.insert(plan.steps.begin(), Clear{{2 * slots.input[0] + 1}});
    plan.input = ComplexPort(slots.input, points);
    plan.output = RealPort(slots.output);
  } else {
    Clear imaginary;
    for (int64_t slot : slots.input) imaginary.vectors.push_back(2 * slot + 1);
    plan.steps.insert(plan.steps.begin(), std::move(imaginary));
    plan.steps.push_back(Clear{{2 * slots.output[0] + 1}});
    plan.input = RealPort(slots.input);
    plan.output = ComplexPort(slots.output, points);
  }
}

}  // namespace

template <typename T>
LinePlan<T>::LinePlan(LineKind kind) {
  const int64_t length = kind.complex_length();
  Slots slots = IsSmooth(length) ? AppendSmooth(*this, length) : AppendBluestein(*this, length);
  if (kind.inverse) Reverse(slots.output);
  if (kind.is_packed()) {
    WrapPacked(*this, kind, std::move(slots));
  } else if (kind.is_real) {
    WrapOdd(*this, kind, slots);
  } else {
    input = ComplexPort(slots.input, length);
    output = ComplexPort(slots.output, length);
  }
}

template <typename T>
void LinePlan<T>::AppendRotation(LineKind kind, int64_t lines) {
  const int64_t fine = std::ceil(std::sqrt(kind.length)), rows = fine + CeilDivide(kind.length, fine);
  const UnitRoots<T> roots(kind.length * lines);
  Rotate<T> step{.lines = lines};
  step.table.reserve(rows * lines);
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t k = row < fine ? row : (row - fine) * fine;
    for (int64_t j = 0; j < lines; ++j) {
      step.table.push_back(kind.inverse ? std::conj(roots[j * k]) : roots[j * k]);
    }
    for (int part : {0, 1}) step.rows.vectors.push_back(2 * (slot_count + row) + part);
  }
  for (int64_t k = 1; k < kind.length; ++k) {
    step.entries.push_back({output.vectors[2 * k] / 2, slot_count + k % fine, slot_count + fine + k / fine});
  }
  slot_count += rows;
  steps.push_back(std::move(step));
}

template <typename T>
std::vector<std::complex<T>> UntangleFactors(LineKind kind) {
  const UnitRoots<T> roots(kind.length);
  std::vector<std::complex<T>> factors(kind.length / 4 + 1);
  for (size_t k = 0; k < factors.size(); ++k) {
    const std::complex<T> half_root = roots[k] / T{2};
    factors[k] = {half_root.imag(), kind.inverse ? half_root.real() : -half_root.real()};
  }
  return factors;
}

template struct LinePlan<float>;
template struct LinePlan<double>;
template std::vector<std::complex<float>> UntangleFactors(LineKind);
template std::vector<std::complex<double>> UntangleFactors(LineKind);

}  // namespace kiln::fft
