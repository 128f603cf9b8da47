#include "xla/passes/canonicalize_convolutions.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "xla/base/arithmetic.h"
#include "xla/hlo/rewrite.h"

namespace kiln {
namespace {

// Positions in a layout.
constexpr int kFeature = 1, kKernelOutput = 0, kKernelInput = 1, kSpatial = 2;

constexpr int64_t kMostPhases = 4096;  // Each takes time to compile.

// A convolution that is yet to be built.
struct Problem {
  Value input, kernel;
  Convolution attributes;
  Shape result;
};

Value Build(Builder& builder, const Problem& problem);

// Replaces one entry by several.
Dimensions Spliced(Dimensions sizes, int64_t dimension, DimensionSpan replacement) {
  sizes.insert(sizes.erase(sizes.begin() + dimension), replacement.begin(), replacement.end());
  return sizes;
}

// Along a dilated dimension, outputs that lie a period apart meet real inputs at the same taps of the kernel.
// Those of one such phase are an ordinary convolution with these taps.
struct Phases {
  int64_t taps = 0;
  int64_t padding_low = 0;
  Dimensions first_taps;  // One for each of a run of phases that read the same inputs.
};

// The distance between the taps of a phase.
int64_t TapStep(const WindowDimension& window) {
  return window.base_dilation / std::gcd(window.window_dilation, window.base_dilation);
}

std::vector<Phases> RunsOfPhases(const WindowDimension& window, int64_t period) {
  std::vector<Phases> runs;
  for (int64_t phase = 0; phase < period; ++phase) {
    auto position = [&](int64_t tap) {
      return phase * window.stride + tap * window.window_dilation - window.padding_low;
    };
    const int64_t limit = std::min(window.size, TapStep(window));
    int64_t first = 0;
    while (first < limit && position(first) % window.base_dilation != 0) ++first;
    Phases next;
    if (first < limit) {
      next = {CeilDivide(window.size - first, TapStep(window)), -position(first) / window.base_dilation};
    }
    if (runs.empty() || runs.back().taps != next.taps || runs.back().padding_low != next.padding_low) {
      runs.push_back(next);
    }
    runs.back().first_taps.push_back(first);
  }
  return runs;
}

// One convolution serves a run, with the kernels of its phases side by side within each group of output
// features. In the result, a dimension for the phase follows the spatial one, which has `count` elements.
Value BuildRun(Builder& builder, Problem problem, int64_t spatial, const Phases& run, int64_t count) {
  Convolution& attributes = problem.attributes;
  const int64_t phases = std::ssize(run.first_taps),
                groups = attributes.feature_groups * attributes.batch_groups;
  const int64_t output_axis = attributes.output_layout[kSpatial + spatial],
                feature_axis = attributes.output_layout[kFeature];
  const int64_t features = problem.result.dimensions[feature_axis];
  const Shape result{problem.result.type, Spliced(problem.result.dimensions, output_axis, {count, phases})};
  if (run.taps == 0) return builder.Splat(result, 0);

  WindowDimension& window = attributes.window.dimensions[spatial];
  const int64_t tap_axis = attributes.kernel_layout[kSpatial + spatial],
                kernel_axis = attributes.kernel_layout[kKernelOutput];
  Dimensions kernel_sizes = Spliced(problem.kernel.dimensions(), tap_axis, {run.taps});
  Values kernels;
  for (const int64_t first : run.first_taps) {
    const Value taps = builder.SliceAlong(problem.kernel, tap_axis, first, window.size, TapStep(window));
    kernels.push_back(
        phases == 1 ? taps
                    : builder.Reshape(taps, Spliced(kernel_sizes, kernel_axis, {groups, features / groups})));
  }
  kernel_sizes[kernel_axis] *= phases;
  problem.kernel = builder.Reshape(builder.Concatenate(kernels, kernel_axis + 1), kernel_sizes);

  window = {
      .size = run.taps,
      .stride = window.stride / std::gcd(window.stride, window.base_dilation),
      .padding_low = run.padding_low,
      .window_dilation = window.window_dilation / std::gcd(window.window_dilation, window.base_dilation)};
  const int64_t reach = (count - 1) * window.stride + (window.size - 1) * window.window_dilation + 1;
  window.padding_high =
      reach - window.padding_low - problem.input.dimensions()[attributes.input_layout[kSpatial + spatial]];
  problem.result.dimensions[output_axis] = count;
  problem.result.dimensions[feature_axis] *= phases;
  const Value stacked = Build(builder, problem);
  if (phases == 1) return builder.Reshape(stacked, result.dimensions);

  const Value split = builder.Reshape(
      stacked, Spliced(stacked.dimensions(), feature_axis, {groups, phases, features / groups}));
  Dimensions order = Complement(split.shape().rank(), {feature_axis + 1});
  order.insert(order.begin() + output_axis + (output_axis > feature_axis ? 2 : 1), feature_axis + 1);
  return builder.Reshape(builder.Transpose(split, order), result.dimensions);
}

Value BuildWithZeros(Builder& builder, Problem problem, int64_t spatial) {
  const Dimensions none(problem.result.rank(), 0);
  Padding padding{none, none, none};
  padding.interior[problem.attributes.input_layout[kSpatial + spatial]] =
      std::exchange(problem.attributes.window.dimensions[spatial].base_dilation, 1) - 1;
  problem.input = builder.Pad(problem.input, builder.Splat({problem.input.type()}, 0), padding);
  return Build(builder, problem);
}

Value BuildByPhases(Builder& builder, const Problem& problem, int64_t spatial) {
  const WindowDimension& window = problem.attributes.window.dimensions[spatial];
  const int64_t axis = problem.attributes.output_layout[kSpatial + spatial],
                size = problem.result.dimensions[axis];
  const int64_t period = std::min(size, window.base_dilation / std::gcd(window.stride, window.base_dilation));
  if (period > kMostPhases) return BuildWithZeros(builder, problem, spatial);
  const int64_t count = CeilDivide(size, period);
  Values runs;
  for (const Phases& run : RunsOfPhases(window, period)) {
    runs.push_back(BuildRun(builder, problem, spatial, run, count));
  }
  const Dimensions interleaved = Spliced(problem.result.dimensions, axis, {count * period});
  return builder.SliceAlong(builder.Reshape(builder.Concatenate(runs, axis + 1), interleaved), axis, 0, size);
}

bool IsMatrixProduct(const Convolution& attributes) {
  return attributes.feature_groups == 1 && attributes.batch_groups == 1 &&
         std::ranges::all_of(attributes.window.dimensions, [](const WindowDimension& window) {
           return window.size == 1 && window.padding_low <= 0 && window.padding_high <= 0;
         });
}

Value BuildDot(Builder& builder, const Problem& problem) {
  const Convolution& attributes = problem.attributes;
  const int64_t rank = problem.result.rank();
  Value input = problem.input;
  for (int64_t i = kSpatial; i < rank; ++i) {
    const WindowDimension& window = attributes.window.dimensions[i - kSpatial];
    const int64_t axis = attributes.input_layout[i];
    input = builder.SliceAlong(input, axis, -window.padding_low,
                               input.dimensions()[axis] + window.padding_high, window.stride);
  }
  const int64_t outputs = attributes.kernel_layout[kKernelOutput],
                inputs = attributes.kernel_layout[kKernelInput];
  const Value matrix = builder.Reshape(
      problem.kernel,
      Pick(problem.kernel.dimensions(), {std::min(inputs, outputs), std::max(inputs, outputs)}));
  const int64_t contracted = attributes.input_layout[kFeature];
  const Value product = builder.Dot(input, matrix,
                                    {.lhs_contracting = {contracted},
                                     .rhs_contracting = {inputs < outputs ? 0 : 1},
                                     .highest_precision = attributes.highest_precision},
                                    problem.result.type);
  Dimensions permutation(rank);
  for (int64_t i = 0; i < rank; ++i) {
    const int64_t axis = attributes.input_layout[i];
    permutation[attributes.output_layout[i]] = i == kFeature ? rank - 1 : axis - (axis > contracted ? 1 : 0);
  }
  return builder.Transpose(product, permutation);
}

Value Build(Builder& builder, const Problem& problem) {
  const std::vector<WindowDimension>& window = problem.attributes.window.dimensions;
  for (int64_t i = 0; i < std::ssize(window); ++i) {
    if (window[i].base_dilation > 1) return BuildByPhases(builder, problem, i);
  }
  if (IsMatrixProduct(problem.attributes)) return BuildDot(builder, problem);
  return builder
      .Add({Opcode::kConvolution, {problem.result}, {problem.input, problem.kernel}, problem.attributes})
      ->result();
}

bool IsCanonical(const Convolution& attributes) {
  return !IsMatrixProduct(attributes) &&
         std::ranges::all_of(attributes.window.dimensions, [](const WindowDimension& window) {
           return window.base_dilation == 1 && !window.reversed;
         });
}

Value Canonicalize(Builder& builder, Problem problem) {
  if (problem.result.element_count() == 0 || problem.input.shape().element_count() == 0 ||
      problem.kernel.shape().element_count() == 0) {
    return builder.Splat(problem.result, 0);
  }
  Dimensions reversed;
  for (size_t i = 0; i < problem.attributes.window.dimensions.size(); ++i) {
    if (std::exchange(problem.attributes.window.dimensions[i].reversed, false)) {
      reversed.push_back(problem.attributes.kernel_layout[kSpatial + i]);
    }
  }
  problem.kernel = builder.Reverse(problem.kernel, reversed);
  return Build(builder, problem);
}

}  // namespace

absl::StatusOr<bool> CanonicalizeConvolutions(Module& module) {
  return Rewrite(module, [](Builder& builder, Instruction& instruction) -> std::optional<Values> {
    if (instruction.opcode != Opcode::kConvolution || IsCanonical(instruction.get<Convolution>())) {
      return std::nullopt;
    }
    return Values{Canonicalize(builder, {instruction.operands[0], instruction.operands[1],
                                         instruction.get<Convolution>(), instruction.shape()})};
  });
}

}  // namespace kiln
