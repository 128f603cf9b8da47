#include "xla/passes/remove_empty_arrays.h"

#include <algorithm>
#include <optional>

#include "xla/base/status.h"
#include "xla/hlo/rewrite.h"
#include "xla/passes/eliminate_dead_code.h"

namespace kiln {
namespace {

bool IsEmpty(const Shape& shape) { return std::ranges::find(shape.dimensions, 0) != shape.dimensions.end(); }
bool IsEmptyValue(Value value) { return IsEmpty(value.shape()); }

// Index vectors of size zero make every window start at the origin. So do zeros that index a new dimension.
Values WithZeroIndices(Builder& builder, Instruction instruction) {
  const size_t count = instruction.shapes.size();
  const Shapes shapes = instruction.shapes;
  auto& indexing = std::get<Indexing>(instruction.attributes);
  const int64_t rank = instruction.operands[0].shape().rank();
  indexing.start_dimensions = {rank};
  indexing.collapsed_dimensions.push_back(rank);
  if (instruction.opcode == Opcode::kGather) indexing.slice_sizes.push_back(1);
  for (size_t i = 0; i < count; ++i) {
    Value& array = instruction.operands[i];
    array = builder.Reshape(array, Joined(array.dimensions(), {1}));
  }
  Shape indices = instruction.operands[count].shape();
  indices.dimensions[indexing.index_vector_dimension] = 1;
  instruction.operands[count] = builder.Splat(indices, 0);
  Values results =
      builder.Infer(instruction.opcode, instruction.operands, indexing, instruction.regions)->results();
  for (size_t i = 0; i < count; ++i) results[i] = builder.Reshape(results[i], shapes[i].dimensions);
  return results;
}

// For an instruction that has an empty operand but no empty result.
std::optional<Values> AvoidEmptyOperands(Builder& builder, Instruction& instruction) {
  const ValueSpan operands = instruction.operands;
  const size_t count = instruction.shapes.size();
  const auto filled_with = [&](ValueSpan scalars) {
    Values arrays;
    for (Value scalar : scalars) arrays.push_back(builder.Broadcast(scalar, instruction.shape().dimensions));
    return arrays;
  };
  switch (instruction.opcode) {
    case Opcode::kConcatenate: {
      Values pieces;
      std::ranges::remove_copy_if(operands, std::back_inserter(pieces), IsEmptyValue);
      return Values{builder.Concatenate(pieces, instruction.get<Axis>().value)};
    }
    case Opcode::kPad:
    case Opcode::kReduce:
    case Opcode::kReduceWindow:
    case Opcode::kSelectAndScatter: return filled_with(operands.last(count));
    case Opcode::kDynamicUpdateSlice: return Values{operands[0]};
    case Opcode::kScatter:
      if (IsEmptyValue(operands.back())) return Values(operands.begin(), operands.begin() + count);
      return WithZeroIndices(builder, instruction);
    case Opcode::kGather:
      if (!IsEmptyValue(operands[0])) return WithZeroIndices(builder, instruction);
      [[fallthrough]];
    case Opcode::kDot:
    case Opcode::kConvolution:
    case Opcode::kFft: return Values{builder.Splat(instruction.shape(), 0)};
    default: return std::nullopt;
  }
}

std::optional<Values> AvoidEmptyArrays(Builder& builder, Instruction& instruction) {
  if (instruction.opcode == Opcode::kConstant) return std::nullopt;
  if (std::ranges::none_of(instruction.shapes, IsEmpty)) {
    if (std::ranges::none_of(instruction.operands, IsEmptyValue)) return std::nullopt;
    return AvoidEmptyOperands(builder, instruction);
  }
  // A replaced instruction is dropped, so a copy keeps its side effects.
  Values results = (instruction.HasSideEffect() ? builder.Add(instruction) : &instruction)->results();
  for (Value& result : results) {
    if (IsEmptyValue(result)) result = builder.Constant(Literal(result.shape()));
  }
  return results;
}

}  // namespace

absl::StatusOr<bool> RemoveEmptyArrays(Module& module) {
  if (!Rewrite(module, AvoidEmptyArrays)) return false;
  // Empty carries, and the empty operands and results of conditionals and barriers, are now dead.
  KILN_RETURN_IF_ERROR(EliminateDeadCode(module).status());
  return true;
}

}  // namespace kiln
