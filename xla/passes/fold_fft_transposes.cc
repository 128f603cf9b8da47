#include "xla/passes/fold_fft_transposes.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "xla/hlo/rewrite.h"

namespace kiln {
namespace {

using enum Opcode;

// The most operations looked at from one place, which keeps the pass linear.
constexpr int kMaxVisits = 48;

// Whether a transpose of the result is the same operation on transposed operands.
bool CommutesWithTranspose(Value value) {
  return value->opcode == kPad || value->opcode == kSlice ||
         (IsElementwise(value->opcode) && value->opcode != kBitcastConvert);
}

// The one permutation by which all of the data that `value` is made of was transposed. Broadcasts suit any.
std::optional<Dimensions> FindPermutation(Value value) {
  std::optional<Dimensions> permutation;
  Values pending = {value};
  for (int visits = 0; !pending.empty(); ++visits) {
    value = pending.back();
    pending.pop_back();
    if (visits == kMaxVisits) return std::nullopt;
    if (value.shape().rank() == 0 || value->opcode == kBroadcast) continue;
    if (CommutesWithTranspose(value)) {
      pending.insert(pending.end(), value->operands.begin(), value->operands.end());
    } else if (value->opcode == kTranspose && (!permutation || *permutation == value->get<Axes>().values)) {
      permutation = value->get<Axes>().values;
    } else {
      return std::nullopt;
    }
  }
  return permutation;
}

// The same expression as `value` without its transposes, all of which are by `permutation`.
Value Untransposed(Builder& builder, Value value, const Dimensions& permutation) {
  if (value.shape().rank() == 0) return value;
  if (value->opcode == kTranspose) return value->operands[0];
  const Dimensions back = InversePermutation(permutation);
  Instruction copy = *value.instruction;
  copy.shapes[0].dimensions = Pick(value.dimensions(), back);
  if (auto* axes = std::get_if<Axes>(&copy.attributes)) {
    axes->values = Pick(permutation, axes->values);
    return builder.Add(std::move(copy))->result();
  }
  if (auto* padding = std::get_if<Padding>(&copy.attributes)) {
    *padding = {Pick(padding->low, back), Pick(padding->high, back), Pick(padding->interior, back)};
  } else if (auto* bounds = std::get_if<SliceBounds>(&copy.attributes)) {
    *bounds = {Pick(bounds->starts, back), Pick(bounds->limits, back), Pick(bounds->strides, back)};
  }
  for (Value& operand : copy.operands) operand = Untransposed(builder, operand, permutation);
  return builder.Add(std::move(copy))->result();
}

// Moves transposes forward, past FFTs, until they meet another.
std::optional<Values> Fold(Builder& builder, Instruction& instruction) {
  if (instruction.opcode != kFft && instruction.opcode != kTranspose) return std::nullopt;
  const std::optional<Dimensions> permutation = FindPermutation(instruction.operands[0]);
  if (!permutation) return std::nullopt;
  const Value operand = Untransposed(builder, instruction.operands[0], *permutation);
  if (instruction.opcode == kTranspose) {
    return Values{builder.Transpose(operand, Pick(*permutation, instruction.get<Axes>().values))};
  }
  Fft fft = instruction.get<Fft>();
  const int64_t rank = permutation->size();
  fft.axes = Pick(*permutation, fft.AxesIn(rank));
  if (fft.axes == Sequence(fft.axes.size(), rank - fft.axes.size())) fft.axes.clear();
  return Values{builder.Transpose(builder.Infer(kFft, {operand}, fft)->result(), *permutation)};
}

}  // namespace

absl::StatusOr<bool> FoldFftTransposes(Module& module) {
  bool changed = false;
  ForEachComputation(*module.entry, [&](Computation& computation) {
    const auto is_fft = [](const std::unique_ptr<Instruction>& instruction) {
      return instruction->opcode == kFft;
    };
    if (std::ranges::any_of(computation.instructions, is_fft)) changed |= Rewrite(computation, Fold);
  });
  return changed;
}

}  // namespace kiln
