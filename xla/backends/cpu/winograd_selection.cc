#include "xla/backends/cpu/winograd_selection.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "xla/hlo/rewrite.h"
#include "xla/runtime/custom/kernel_call.h"
#include "xla/runtime/matrix/winograd.h"

namespace kiln::cpu {
namespace {

constexpr int64_t kLeastFeatures = 32;

// Times in multiply-adds. Weights are taken to come from memory, while the arithmetic goes on.
constexpr double kTimeOfWeight = 12, kTimeOfTransformedValue = 24;

double TimeOf(const winograd::Problem& problem) {
  const auto tiles = static_cast<double>(problem.tile_count());
  const double of_point =
      std::max(tiles, kTimeOfWeight) * static_cast<double>(problem.inputs * problem.outputs) +
      tiles * kTimeOfTransformedValue * static_cast<double>(problem.inputs + problem.outputs);
  return of_point * static_cast<double>(problem.points());
}

double DirectTimeOf(const winograd::Problem& problem) {
  const auto pixels = static_cast<double>(problem.batch * problem.out_height * problem.out_width);
  return 9 * std::max(pixels, kTimeOfWeight) * static_cast<double>(problem.inputs * problem.outputs);
}

// Batch, rows, columns, features.
Dimensions ImageOrder(const Dimensions& layout) { return Pick(layout, {0, 2, 3, 1}); }

std::optional<winograd::Problem> ProblemOf(const Instruction& instruction) {
  const Convolution& convolution = instruction.get<Convolution>();
  const std::vector<WindowDimension>& window = convolution.window.dimensions;
  const auto is_plain = [](const WindowDimension& each) {
    return each ==
           WindowDimension{.size = 3, .padding_low = each.padding_low, .padding_high = each.padding_high};
  };
  const auto is_f32 = [](Value value) { return value.type() == ElementType::kF32; };
  if (window.size() != 2 || !std::ranges::all_of(window, is_plain) || convolution.highest_precision ||
      convolution.feature_groups * convolution.batch_groups != 1 ||
      instruction.shape().type != ElementType::kF32 || !std::ranges::all_of(instruction.operands, is_f32) ||
      instruction.operands[1]->opcode != Opcode::kConstant) {
    return std::nullopt;
  }
  const Dimensions in = Pick(instruction.operands[0].dimensions(), ImageOrder(convolution.input_layout));
  const Dimensions out = Pick(instruction.shape().dimensions, ImageOrder(convolution.output_layout));
  winograd::Problem small{
      in[0], in[1], in[2], in[3], out[1], out[2], out[3], window[0].padding_low, window[1].padding_low, 2};
  if (!small.IsValid() || std::min(small.inputs, small.outputs) < kLeastFeatures) return std::nullopt;
  winograd::Problem large = small;
  large.tile = 4;
  // The smaller tile rounds less.
  const winograd::Problem& best = TimeOf(large) < 0.95 * TimeOf(small) ? large : small;
  if (TimeOf(best) > 0.8 * DirectTimeOf(best)) return std::nullopt;
  return best;
}

const float* FloatsOf(const Literal& literal) {
  return reinterpret_cast<const float*>(literal.bytes().data());
}

// Rows, columns, inputs, outputs.
Literal InTapOrder(const Literal& kernel, const Dimensions& layout) {
  const Dimensions order = Pick(layout, {2, 3, 1, 0});
  if (order == Sequence(4)) return kernel;
  const Dimensions sizes = Pick(kernel.shape().dimensions, order);
  const Dimensions strides = Pick(RowMajorStrides(kernel.shape().dimensions), order);
  Literal ordered(Shape{ElementType::kF32, sizes});
  float* const to = reinterpret_cast<float*>(ordered.mutable_data());
  for (int64_t input = 0; input < sizes[2]; ++input) {
    for (int64_t tap = 0; tap < 9; ++tap) {
      const float* const from =
          FloatsOf(kernel) + tap / 3 * strides[0] + tap % 3 * strides[1] + input * strides[2];
      for (int64_t output = 0; output < sizes[3]; ++output) {
        to[(tap * sizes[2] + input) * sizes[3] + output] = from[output * strides[3]];
      }
    }
  }
  return ordered;
}

// The transforms mix all nine taps, so tiny weights could be flushed in part, and an infinite one would meet
// the padding.
bool IsOrdinary(const Literal& kernel) {
  float largest = 0;
  for (const float weight : absl::MakeSpan(FloatsOf(kernel), kernel.shape().element_count())) {
    if (!std::isfinite(weight)) return false;
    largest = std::max(largest, std::abs(weight));
  }
  return largest > 0x1p-60f;
}

// Whether some output ignores part of its window. An input there may be of any size, and would reach that
// output as rounding error.
bool IsMasked(const Literal& taps) {
  const int64_t inputs = taps.shape().dimensions[2], outputs = taps.shape().dimensions[3];
  std::vector<uint16_t> used(outputs);  // A bit for each tap.
  const float* weight = FloatsOf(taps);
  for (int64_t row = 0; row < 9 * inputs; ++row) {
    const auto tap = static_cast<uint16_t>(1 << (row / inputs));
    for (uint16_t& bits : used) bits |= *weight++ != 0 ? tap : 0;
  }
  return std::ranges::any_of(used, [](uint16_t bits) { return bits != 0 && std::popcount(bits) < 9; });
}

class Selector {
 public:
  std::optional<Values> Select(Builder& builder, const Instruction& instruction) {
    const std::optional<winograd::Problem> problem = ProblemOf(instruction);
    if (!problem || !IsOrdinary(instruction.operands[1]->get<Literal>())) return std::nullopt;
    const Convolution& convolution = instruction.get<Convolution>();
    Values& weights = weights_[{instruction.operands[1], convolution.kernel_layout, problem->tile}];
    if (weights.empty()) {
      const Literal taps = InTapOrder(instruction.operands[1]->get<Literal>(), convolution.kernel_layout);
      if (IsMasked(taps)) return std::nullopt;
      Literal transformed(Shape{ElementType::kF32, {problem->points() * problem->inputs * problem->outputs}});
      winograd::TransformWeights(*problem, FloatsOf(taps),
                                 reinterpret_cast<float*>(transformed.mutable_data()));
      weights = {builder.Constant(std::move(transformed)), builder.Constant(taps)};
    }
    CustomCall call{.target = std::string(winograd::kTarget)};
    SetInteger(call.attributes, "top", problem->top);
    SetInteger(call.attributes, "left", problem->left);
    SetInteger(call.attributes, "tile", problem->tile);
    const Value images = builder.Transpose(instruction.operands[0], ImageOrder(convolution.input_layout));
    const Dimensions order = ImageOrder(convolution.output_layout);
    const Shape shape{ElementType::kF32, Pick(instruction.shape().dimensions, order)};
    Instruction* const result =
        builder.Add({Opcode::kCustomCall, {shape}, {images, weights[0], weights[1]}, std::move(call)});
    return Values{builder.Transpose(result->result(), InversePermutation(order))};
  }

 private:
  // Convolutions that share a kernel share its transformed form too.
  absl::flat_hash_map<std::tuple<Value, Dimensions, int64_t>, Values> weights_;
};

}  // namespace

absl::StatusOr<bool> SelectWinograd(Module& module, const Options& options) {
  // Each of these asks for products to be done in a certain way.
  if (options.cpu_use_onednn == true || options.cpu_enable_custom_matmul_tiling ||
      !options.cpu_multi_thread_eigen) {
    return false;
  }
  bool changed = false;
  ForEachComputation(*module.entry, [&](Computation& computation) {
    Selector selector;
    changed |= Rewrite(computation, [&](Builder& builder, Instruction& instruction) -> std::optional<Values> {
      if (instruction.opcode != Opcode::kConvolution) return std::nullopt;
      return selector.Select(builder, instruction);
    });
  });
  return changed;
}

}  // namespace kiln::cpu
