#include "xla/passes/scatter_reductions.h"

#include <algorithm>
#include <optional>
#include <ranges>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "xla/hlo/combiners.h"
#include "xla/hlo/evaluator.h"
#include "xla/hlo/pattern.h"
#include "xla/hlo/rewrite.h"
#include "xla/passes/canonicalize_collectives.h"
#include "xla/passes/queries.h"

namespace kiln {
namespace {

using enum Opcode;

constexpr int kLongestFormula = 32;  // In operations. An offset takes a few for each axis of the mesh.

// What `value` is on `device`, if that follows from the device's number alone.
std::optional<Literal> ValueOn(Value value, int64_t device, int& budget) {
  const Instruction& instruction = *value.instruction;
  if (instruction.opcode == kDeviceNumber) return Literal::ScalarFromBits(value.type(), device);
  if (instruction.opcode == kConstant) return instruction.get<Literal>();
  const bool is_plain = IsElementwise(instruction.opcode) || instruction.opcode == kDynamicSlice ||
                        instruction.opcode == kReshape;
  if (!is_plain || value.shape().element_count() != 1 || --budget < 0) return std::nullopt;
  Literals operands;
  for (const Value operand : instruction.operands) {
    std::optional<Literal> known = ValueOn(operand, device, budget);
    if (!known) return std::nullopt;
    operands.push_back(*std::move(known));
  }
  const absl::StatusOr<Literals> results = Evaluate(instruction, operands);
  return results.ok() ? std::optional((*results)[0]) : std::nullopt;
}

// The groups in the order of their devices' parts, if each device's `start` is that of a different one.
std::optional<DeviceGroups> InOrderOfParts(const DeviceGroups& groups, Value start, int64_t part,
                                           int64_t whole) {
  DeviceGroups ordered;
  for (const std::vector<int64_t>& group : groups) {
    if (std::ssize(group) * part != whole) return std::nullopt;
    std::vector<int64_t>& owners = ordered.emplace_back(group.size(), -1);
    for (const int64_t device : group) {
      int budget = kLongestFormula;
      const std::optional<Literal> known = ValueOn(start, device, budget);
      if (!known) return std::nullopt;
      const int64_t offset = std::clamp<int64_t>(ReadIndex(*known, 0), 0, whole - part);
      if (offset % part != 0 || std::exchange(owners[offset / part], device) >= 0) return std::nullopt;
    }
  }
  return ordered;
}

// The operand of `step` that may be a sum, if it makes no difference to apply `step` to each term instead.
Value SumBehind(const Instruction& step) {
  if (step.opcode == kTranspose || step.opcode == kReshape) return step.operands[0];
  for (int i = 0; i < 2 && step.opcode == kAdd; ++i) {
    if (IsSplatOf(step.operands[i], 0)) return step.operands[1 - i];
  }
  return {};
}

std::optional<Values> Scatter(Builder& builder, const Instruction& slice,
                              const absl::flat_hash_map<Value, int>& uses) {
  const auto is_used_once = [&](Value value) { return uses.contains(value) && uses.at(value) == 1; };
  std::vector<const Instruction*> steps;
  Value sum = slice.operands[0];
  for (; is_used_once(sum) && SumBehind(*sum.instruction); sum = SumBehind(*sum.instruction)) {
    steps.push_back(sum.instruction);
  }
  if (sum->opcode != kAllReduce || !is_used_once(sum) || BinaryOpcodeOf(*sum->regions[0]) != kAdd) {
    return std::nullopt;
  }

  const Dimensions &whole = slice.operands[0].dimensions(), &part = slice.shape().dimensions;
  const int64_t axis = std::ranges::mismatch(whole, part).in1 - whole.begin();
  if (axis == std::ssize(whole) ||
      !std::equal(whole.begin() + axis + 1, whole.end(), part.begin() + axis + 1)) {
    return std::nullopt;
  }
  const std::optional<DeviceGroups> groups =
      InOrderOfParts(sum->get<Collective>().groups, slice.operands[1 + axis], part[axis], whole[axis]);
  if (!groups) return std::nullopt;

  Value term = sum->operands[sum.index];
  for (const Instruction* step : steps | std::views::reverse) {
    Instruction moved = *step;
    std::ranges::replace(moved.operands, SumBehind(*step), term);
    term = builder.Add(std::move(moved))->result();
  }
  const Value parts = SplitToFront(builder, term, axis, whole[axis] / part[axis]);
  return Values{builder.Reshape(
      builder.Communicate(kReduceScatter, parts, {*groups}, BinaryRegion(kAdd, term.type())), part)};
}

}  // namespace

absl::StatusOr<bool> ScatterReductions(Module& module) {
  if (module.device_count() == 1) return false;
  bool changed = false;
  ForEachComputation(*module.entry, [&](Computation& computation) {
    if (std::ranges::count(computation.instructions, kAllReduce, &Instruction::opcode) == 0) return;
    const absl::flat_hash_map<Value, int> uses = CountUses(computation);
    changed |= Rewrite(computation, [&](Builder& builder, Instruction& slice) {
      return slice.opcode == kDynamicSlice ? Scatter(builder, slice, uses) : std::nullopt;
    });
  });
  return changed;
}

}  // namespace kiln
