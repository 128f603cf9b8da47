// Reductions, scans, sorts and dots that have nothing to combine.
#include <algorithm>

#include "xla/passes/map_region.h"
#include "xla/passes/queries.h"
#include "xla/passes/simplify_rules.h"

namespace kiln::simplify {
namespace {

using enum Opcode;

// Combines each initial value with one element of its array, which `elements` hold in the result's shape.
std::optional<Values> CombineOnce(Builder& builder, const Instruction& reduction, ValueSpan elements) {
  if (!IsElementwiseRegion(*reduction.regions[0])) return std::nullopt;
  Values arguments;
  for (Value initial : ValueSpan(reduction.operands).last(elements.size())) {
    arguments.push_back(builder.Broadcast(initial, reduction.shape().dimensions));
  }
  arguments.insert(arguments.end(), elements.begin(), elements.end());
  return MapRegion(builder, *reduction.regions[0], arguments);
}

std::optional<Values> SimplifyReduce(Builder& builder, const Instruction& reduce) {
  const ValueSpan arrays = ValueSpan(reduce.operands).first(reduce.shapes.size());
  const Dimensions& axes = reduce.get<Axes>().values;
  if (arrays[0].shape().element_count() != reduce.shape().element_count()) {
    // Copies of one element count as one, if combining an element again changes nothing.
    if (arrays[0]->opcode != kBroadcast || !IsIdempotent(*reduce.regions[0])) return std::nullopt;
    const Dimensions varying = ExpansionOf(arrays[0]).axes;
    if (std::ranges::find_first_of(axes, varying) != axes.end()) return std::nullopt;
  }
  Values elements;
  for (Value array : arrays) {
    for (int64_t axis : axes) array = builder.SliceAlong(array, axis, 0, 1);
    elements.push_back(builder.Reshape(array, reduce.shape().dimensions));
  }
  return CombineOnce(builder, reduce, elements);
}

// A dot whose sums have one term is an elementwise product, which can fuse with its neighbours.
Value SimplifyDot(Builder& builder, const Instruction& instruction) {
  const DotDimensions& dot = instruction.get<DotDimensions>();
  if (Product(Pick(instruction.operands[0].dimensions(), dot.lhs_contracting)) != 1) return {};
  const Shape& shape = instruction.shape();
  const ElementType type = IsNarrowFloat(shape.type) ? ElementType::kF32 : shape.type;
  int64_t next_axis = dot.lhs_batch.size();
  const auto spread = [&](Value operand, const Dimensions& batch, const Dimensions& contracting) {
    const Dimensions free = Complement(operand.shape().rank(), Joined(batch, contracting));
    Dimensions axes(operand.shape().rank());
    for (size_t i = 0; i < batch.size(); ++i) axes[batch[i]] = i;
    for (int64_t axis : free) axes[axis] = next_axis++;
    const Dimensions kept = Complement(operand.shape().rank(), contracting);
    const Value factor = builder.Reshape(builder.Convert(operand, type), Pick(operand.dimensions(), kept));
    return builder.Broadcast(factor, shape.dimensions, Pick(axes, kept));
  };
  const Value lhs = spread(instruction.operands[0], dot.lhs_batch, dot.lhs_contracting);
  const Value product =
      builder.Binary(kMultiply, lhs, spread(instruction.operands[1], dot.rhs_batch, dot.rhs_contracting));
  // The sum starts from +0, so it is never -0.
  return builder.Convert(builder.Binary(kAdd, product, builder.Splat(product.shape(), 0)), shape.type);
}

}  // namespace

std::optional<Values> SimplifyReduction(Builder& builder, const Instruction& instruction) {
  const Dimensions& sizes = instruction.shape().dimensions;
  switch (instruction.opcode) {
    case kReduce: return SimplifyReduce(builder, instruction);
    case kScan:
      if (sizes[instruction.get<ScanOrder>().dimension] != 1) return std::nullopt;
      return CombineOnce(builder, instruction,
                         ValueSpan(instruction.operands).first(instruction.shapes.size()));
    case kSort:
      if (sizes[instruction.get<SortOrder>().dimension] != 1) return std::nullopt;
      return instruction.operands;
    default: return AsResults(SimplifyDot(builder, instruction));
  }
}

}  // namespace kiln::simplify
