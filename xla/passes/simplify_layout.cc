// Broadcasts, reshapes, transposes and reversals. Chains of them merge, and broadcasts move towards users.
//
// In the form that these rules reach, a transpose moves elements, and a broadcast either fills an array with
// a scalar, or adds elements, or both adds and permutes dimensions.
#include <algorithm>
#include <iterator>

#include "absl/algorithm/container.h"
#include "xla/passes/simplify_rules.h"

namespace kiln::simplify {
namespace {

using enum Opcode;

Dimensions AxesBeyondSizeOne(const Dimensions& sizes) {
  Dimensions axes;
  for (int64_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] != 1) axes.push_back(axis);
  }
  return axes;
}

Dimensions Squeezed(const Dimensions& sizes) { return Pick(sizes, AxesBeyondSizeOne(sizes)); }

// A reshape to sizes without a one is not seen through, since Expand builds just those.
bool IsExpansion(Value value) {
  if (value->opcode != kReshape) return value->opcode == kBroadcast;
  return absl::c_linear_search(value.dimensions(), 1) &&
         Squeezed(value.dimensions()) == Squeezed(value->operands[0].dimensions());
}

Value SimplifyBroadcast(Builder& builder, const Instruction& broadcast) {
  const Value x = broadcast.operands[0];
  const Dimensions &sizes = broadcast.shape().dimensions, &axes = broadcast.get<Axes>().values;
  if (x.shape().rank() == 0) return sizes.empty() ? x : Value{};
  if (IsExpansion(x)) {
    const Expansion inner = ExpansionOf(x);
    return Expand(builder, {inner.source, Pick(axes, inner.axes)}, sizes);
  }
  if (x.shape().element_count() == 1) return Expand(builder, {x, {}}, sizes);
  if (x.shape().element_count() != Product(sizes)) return {};
  if (std::ranges::is_sorted(Pick(axes, AxesBeyondSizeOne(x.dimensions())))) return builder.Reshape(x, sizes);
  return axes.size() == sizes.size() ? builder.Transpose(x, InversePermutation(axes)) : Value{};
}

// A reshape of a broadcast is a broadcast, if it neither splits nor merges the dimensions that vary.
Value ReshapeBroadcast(Builder& builder, Value broadcast, const Dimensions& sizes) {
  Expansion expansion = ExpansionOf(broadcast);
  const Dimensions old_strides = RowMajorStrides(broadcast.dimensions()), strides = RowMajorStrides(sizes);
  for (int64_t& axis : expansion.axes) {
    int64_t match = 0;
    while (match < sizes.size() &&
           (strides[match] != old_strides[axis] || sizes[match] != broadcast.dimensions()[axis])) {
      ++match;
    }
    if (match == sizes.size()) return {};
    axis = match;
  }
  return Expand(builder, expansion, sizes);
}

Value SimplifyReshape(Builder& builder, Value x, const Dimensions& sizes) {
  if (x.dimensions() == sizes) return x;
  if (x.shape().rank() == 0) return builder.Broadcast(x, sizes);
  if (x->opcode == kReshape) return builder.Reshape(x->operands[0], sizes);
  return x->opcode == kBroadcast ? ReshapeBroadcast(builder, x, sizes) : Value{};
}

Value SimplifyTranspose(Builder& builder, const Instruction& transpose) {
  const Value x = transpose.operands[0];
  const Dimensions &sizes = transpose.shape().dimensions, &permutation = transpose.get<Axes>().values;
  if (std::ranges::is_sorted(Pick(permutation, AxesBeyondSizeOne(sizes)))) return builder.Reshape(x, sizes);
  if (x->opcode == kTranspose) {
    return builder.Transpose(x->operands[0], Pick(x->get<Axes>().values, permutation));
  }
  if (x->opcode != kBroadcast) return {};
  const Expansion inner = ExpansionOf(x);
  return Expand(builder, {inner.source, Pick(InversePermutation(permutation), inner.axes)}, sizes);
}

Value SimplifyReverse(Builder& builder, Value x, Dimensions axes) {
  const Dimensions varying = ExpansionOf(x).axes;
  if (std::ranges::find_first_of(axes, varying) == axes.end()) return x;
  if (x->opcode != kReverse) return {};
  Dimensions inner = x->get<Axes>().values, reversed_once;
  std::ranges::sort(axes);
  std::ranges::sort(inner);
  std::ranges::set_symmetric_difference(axes, inner, std::back_inserter(reversed_once));
  return builder.Reverse(x->operands[0], reversed_once);
}

}  // namespace

Expansion ExpansionOf(Value value) {
  if (value->opcode != kBroadcast) {
    return {IsExpansion(value) ? value->operands[0] : value, AxesBeyondSizeOne(value.dimensions())};
  }
  const Value source = value->operands[0];
  return {source, Pick(value->get<Axes>().values, AxesBeyondSizeOne(source.dimensions()))};
}

Value Expand(Builder& builder, const Expansion& expansion, const Dimensions& sizes) {
  return builder.Broadcast(builder.Reshape(expansion.source, Pick(sizes, expansion.axes)), sizes,
                           expansion.axes);
}

Value FillerOf(Value value) {
  if (value->opcode == kBroadcast) value = value->operands[0];
  return value.shape().rank() == 0 ? value : Value{};
}

Value ComputeBeforeBroadcast(Builder& builder, const Instruction& instruction) {
  if (!std::ranges::all_of(instruction.operands, IsExpansion)) return {};
  const Dimensions& sizes = instruction.shape().dimensions;
  absl::InlinedVector<Expansion, 3> expansions;
  Dimensions varying;
  for (Value operand : instruction.operands) {
    varying = Joined(varying, expansions.emplace_back(ExpansionOf(operand)).axes);
  }
  std::ranges::sort(varying);
  varying.erase(std::ranges::unique(varying).begin(), varying.end());
  if (varying.size() == sizes.size()) return {};

  Instruction smaller = {
      instruction.opcode, {{instruction.shape().type, Pick(sizes, varying)}}, {}, instruction.attributes};
  for (Expansion& expansion : expansions) {
    for (int64_t& axis : expansion.axes) axis = std::ranges::find(varying, axis) - varying.begin();
    smaller.operands.push_back(Expand(builder, expansion, smaller.shape().dimensions));
  }
  return builder.Broadcast(builder.Add(std::move(smaller))->result(), sizes, varying);
}

Value SimplifyLayout(Builder& builder, const Instruction& instruction) {
  const Shape& shape = instruction.shape();
  switch (instruction.opcode) {
    case kIota:
      return shape.dimensions[instruction.get<Axis>().value] == 1 ? builder.Splat(shape, 0) : Value{};
    case kBroadcast: return SimplifyBroadcast(builder, instruction);
    case kReshape: return SimplifyReshape(builder, instruction.operands[0], shape.dimensions);
    case kTranspose: return SimplifyTranspose(builder, instruction);
    default: return SimplifyReverse(builder, instruction.operands[0], instruction.get<Axes>().values);
  }
}

}  // namespace kiln::simplify
