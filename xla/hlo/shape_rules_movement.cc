// Shape rules of the operations that move elements.
#include <algorithm>

#include "xla/hlo/shape_rules.h"

namespace kiln::shape_rules {
namespace {

absl::Status CheckOnePerDimension(std::string_view what, DimensionSpan values, const Shape& shape) {
  KILN_REQUIRE(std::ssize(values) == shape.rank(), what, " ", Text(values),
               " must have one entry per dimension of ", shape);
  return absl::OkStatus();
}

absl::Status CheckFitsWithin(std::string_view what, DimensionSpan sizes, const Shape& shape) {
  KILN_RETURN_IF_ERROR(CheckOnePerDimension(what, sizes, shape));
  for (int64_t i = 0; i < shape.rank(); ++i) {
    KILN_REQUIRE(sizes[i] >= 0 && sizes[i] <= shape.dimensions[i], what, " ", Text(sizes),
                 " must fit within ", shape);
  }
  return absl::OkStatus();
}

absl::Status CheckStarts(ValueSpan starts, const Shape& shape) {
  KILN_REQUIRE(std::ssize(starts) == shape.rank(), "needs ", shape.rank(), " start indices, not ",
               starts.size());
  for (Value start : starts) {
    KILN_REQUIRE(IsInteger(start.type()) && start.shape().rank() == 0,
                 "a start index must be an integer scalar, not ", start.shape());
  }
  return absl::OkStatus();
}

// The operand dimensions that a gather's or scatter's window array lacks.
Dimensions DroppedDimensions(const Indexing& indexing) {
  return Joined(indexing.collapsed_dimensions, indexing.operand_batch_dimensions);
}

// Checks what gather and scatter share, and returns the sizes of the array of windows.
absl::StatusOr<Dimensions> IndexedPositions(const Indexing& indexing, const Shape& operand,
                                            const Shape& indices) {
  const int64_t vector_dimension = indexing.index_vector_dimension;
  KILN_REQUIRE(IsInteger(indices.type), "the indices must be integers, not ", indices.type);
  KILN_REQUIRE(vector_dimension >= 0 && vector_dimension <= indices.rank(), "index vector dimension ",
               vector_dimension, " does not fit the indices ", indices);
  const int64_t vector_size = vector_dimension < indices.rank() ? indices.dimensions[vector_dimension] : 1;
  KILN_REQUIRE(std::ssize(indexing.start_dimensions) == vector_size, "index vectors of size ", vector_size,
               " do not fit the indexed dimensions ", Text(indexing.start_dimensions));

  const Dimensions dropped = DroppedDimensions(indexing);
  KILN_RETURN_IF_ERROR(CheckAxes("the collapsed and batch dimensions", dropped, operand.rank()));
  KILN_RETURN_IF_ERROR(CheckAxes("the indexed and batch dimensions",
                                 Joined(indexing.start_dimensions, indexing.operand_batch_dimensions),
                                 operand.rank()));
  KILN_RETURN_IF_ERROR(
      CheckAxes("the indices' batch dimensions", indexing.index_batch_dimensions, indices.rank()));
  KILN_REQUIRE(!Contains(indexing.index_batch_dimensions, vector_dimension),
               "the index vector dimension cannot be a batch dimension");
  KILN_REQUIRE(Pick(operand.dimensions, indexing.operand_batch_dimensions) ==
                   Pick(indices.dimensions, indexing.index_batch_dimensions),
               "the batch dimensions of ", operand, " and ", indices, " must have the same sizes");

  Dimensions positions = Pick(indices.dimensions, Complement(indices.rank(), {vector_dimension}));
  const Dimensions& window = indexing.window_dimensions;
  KILN_REQUIRE(std::ssize(window) + std::ssize(dropped) == operand.rank(),
               "the window, collapsed and batch dimensions must add up to the rank of ", operand);
  KILN_RETURN_IF_ERROR(
      CheckAxes("the window dimensions", window, std::ssize(window) + std::ssize(positions)));
  KILN_REQUIRE(std::ranges::is_sorted(window), "the window dimensions ", Text(window), " must ascend");
  return positions;
}

Dimensions WindowArraySizes(const Indexing& indexing, DimensionSpan window_sizes, DimensionSpan positions) {
  const int64_t rank = std::ssize(window_sizes) + std::ssize(positions);
  const Dimensions places = Joined(indexing.window_dimensions, Complement(rank, indexing.window_dimensions));
  return Pick(Joined(window_sizes, positions), InversePermutation(places));
}

Inferred Broadcast(const Instruction& instruction) {
  const Shape& operand = instruction.operands[0].shape();
  const Dimensions& axes = instruction.get<Axes>().values;
  KILN_ASSIGN_OR_RETURN(const Shape declared, Declared(instruction));
  KILN_RETURN_IF_ERROR(CheckOnePerDimension("dimensions", axes, operand));
  KILN_RETURN_IF_ERROR(CheckAxes("dimensions", axes, declared.rank()));
  for (int64_t i = 0; i < operand.rank(); ++i) {
    KILN_REQUIRE(operand.dimensions[i] == 1 || operand.dimensions[i] == declared.dimensions[axes[i]],
                 "cannot broadcast ", operand, " to ", declared, " along ", Text(axes));
  }
  return Shapes{declared.WithType(operand.type)};
}

Inferred Reshape(const Instruction& instruction) {
  const Shape& operand = instruction.operands[0].shape();
  KILN_ASSIGN_OR_RETURN(const Shape declared, Declared(instruction));
  KILN_REQUIRE(declared.element_count() == operand.element_count(), "cannot reshape ", operand, " to ",
               declared);
  return Shapes{declared.WithType(operand.type)};
}

Inferred Transpose(const Instruction& instruction) {
  const Shape& operand = instruction.operands[0].shape();
  const Dimensions& permutation = instruction.get<Axes>().values;
  KILN_RETURN_IF_ERROR(CheckOnePerDimension("dimensions", permutation, operand));
  KILN_RETURN_IF_ERROR(CheckAxes("dimensions", permutation, operand.rank()));
  return Shapes{{operand.type, Pick(operand.dimensions, permutation)}};
}

Inferred Reverse(const Instruction& instruction) {
  const Shape& operand = instruction.operands[0].shape();
  KILN_RETURN_IF_ERROR(CheckAxes("dimensions", instruction.get<Axes>().values, operand.rank()));
  return Shapes{operand};
}

Inferred Slice(const Instruction& instruction) {
  Shape shape = instruction.operands[0].shape();
  const auto& [starts, limits, strides] = instruction.get<SliceBounds>();
  KILN_RETURN_IF_ERROR(CheckFitsWithin("the starts", starts, shape));
  KILN_RETURN_IF_ERROR(CheckFitsWithin("the limits", limits, shape));
  KILN_RETURN_IF_ERROR(CheckOnePerDimension("the strides", strides, shape));
  for (int64_t i = 0; i < shape.rank(); ++i) {
    KILN_REQUIRE(starts[i] <= limits[i], "the starts ", Text(starts), " must not pass the limits ",
                 Text(limits));
    KILN_REQUIRE(strides[i] > 0, "the strides ", Text(strides), " must be positive");
    shape.dimensions[i] = starts[i] == limits[i] ? 0 : (limits[i] - starts[i] - 1) / strides[i] + 1;
  }
  return Shapes{shape};
}

Inferred Concatenate(const Instruction& instruction) {
  KILN_REQUIRE(!instruction.operands.empty(), "needs at least one operand");
  const Shape& first = instruction.operands[0].shape();
  const int64_t axis = instruction.get<Axis>().value;
  KILN_RETURN_IF_ERROR(CheckAxes("the dimension", {axis}, first.rank()));
  Shape shape = first;
  int64_t total = 0;
  for (Value operand : instruction.operands) {
    if (operand.shape().rank() == shape.rank()) shape.dimensions[axis] = operand.dimensions()[axis];
    KILN_REQUIRE(operand.shape() == shape, "cannot join ", first, " and ", operand.shape(),
                 " along dimension ", axis);
    total = std::min(total + shape.dimensions[axis], kTooLarge);
  }
  shape.dimensions[axis] = total;
  return Shapes{shape};
}

Inferred Pad(const Instruction& instruction) {
  Shape shape = instruction.operands[0].shape();
  const auto& [low, high, interior] = instruction.get<Padding>();
  KILN_RETURN_IF_ERROR(CheckShape("the filler", instruction.operands[1].shape(), {shape.type}));
  for (const Dimensions* amounts : {&low, &high, &interior}) {
    KILN_RETURN_IF_ERROR(CheckOnePerDimension("the padding", *amounts, shape));
  }
  for (int64_t i = 0; i < shape.rank(); ++i) {
    KILN_REQUIRE(interior[i] >= 0, "interior padding ", Text(interior), " must not be negative");
    shape.dimensions[i] = PaddedSize(shape.dimensions[i], low[i], high[i], interior[i]);
  }
  return Shapes{shape};
}

Inferred DynamicSlice(const Instruction& instruction) {
  KILN_REQUIRE(!instruction.operands.empty(), "needs an operand");
  const Shape& operand = instruction.operands[0].shape();
  KILN_ASSIGN_OR_RETURN(const Shape declared, Declared(instruction));
  KILN_RETURN_IF_ERROR(CheckStarts(ValueSpan(instruction.operands).subspan(1), operand));
  KILN_RETURN_IF_ERROR(CheckFitsWithin("the slice sizes", declared.dimensions, operand));
  return Shapes{declared.WithType(operand.type)};
}

Inferred DynamicUpdateSlice(const Instruction& instruction) {
  KILN_REQUIRE(instruction.operands.size() >= 2, "needs an operand and an update");
  const Shape& operand = instruction.operands[0].shape();
  const Shape& update = instruction.operands[1].shape();
  KILN_RETURN_IF_ERROR(CheckShape("the update", update, update.WithType(operand.type)));
  KILN_RETURN_IF_ERROR(CheckStarts(ValueSpan(instruction.operands).subspan(2), operand));
  KILN_RETURN_IF_ERROR(CheckFitsWithin("the update's sizes", update.dimensions, operand));
  return Shapes{operand};
}

Inferred Gather(const Instruction& instruction) {
  const Shape& operand = instruction.operands[0].shape();
  const auto& indexing = instruction.get<Indexing>();
  KILN_ASSIGN_OR_RETURN(const Dimensions positions,
                        IndexedPositions(indexing, operand, instruction.operands[1].shape()));
  KILN_RETURN_IF_ERROR(CheckFitsWithin("the slice sizes", indexing.slice_sizes, operand));
  const Dimensions dropped = DroppedDimensions(indexing);
  for (int64_t axis : dropped) {
    KILN_REQUIRE(indexing.slice_sizes[axis] <= 1, "the slice size of collapsed or batch dimension ", axis,
                 " must be at most 1");
  }
  const Dimensions window_sizes = Pick(indexing.slice_sizes, Complement(operand.rank(), dropped));
  return Shapes{{operand.type, WindowArraySizes(indexing, window_sizes, positions)}};
}

Inferred Scatter(const Instruction& instruction) {
  const ValueSpan operands = instruction.operands;
  const size_t count = operands.size() / 2;
  KILN_REQUIRE(count > 0 && operands.size() % 2 == 1,
               "needs some arrays, the indices, and an update for each array");
  const ValueSpan arrays = operands.first(count);
  const ValueSpan updates = operands.last(count);
  const Shape& operand = arrays[0].shape();
  const auto& indexing = instruction.get<Indexing>();
  KILN_RETURN_IF_ERROR(CheckCombiner(*instruction.regions[0], arrays));
  KILN_ASSIGN_OR_RETURN(const Dimensions positions,
                        IndexedPositions(indexing, operand, operands[count].shape()));
  const int64_t update_rank = std::ssize(positions) + std::ssize(indexing.window_dimensions);
  KILN_REQUIRE(updates[0].shape().rank() == update_rank, "the updates must have rank ", update_rank,
               ", unlike ", updates[0].shape());
  const Dimensions window_sizes = Pick(updates[0].dimensions(), indexing.window_dimensions);
  const Dimensions room = Pick(operand.dimensions, Complement(operand.rank(), DroppedDimensions(indexing)));
  KILN_RETURN_IF_ERROR(CheckFitsWithin("the window sizes", window_sizes, {operand.type, room}));
  const Dimensions sizes = WindowArraySizes(indexing, window_sizes, positions);
  for (size_t i = 0; i < count; ++i) {
    KILN_RETURN_IF_ERROR(CheckShape("the updates", updates[i].shape(), {arrays[i].type(), sizes}));
  }
  return ShapesOf(arrays);
}

}  // namespace

Rule MovementRule(Opcode opcode) {
  switch (opcode) {
    case Opcode::kBroadcast: return Broadcast;
    case Opcode::kReshape: return Reshape;
    case Opcode::kTranspose: return Transpose;
    case Opcode::kReverse: return Reverse;
    case Opcode::kSlice: return Slice;
    case Opcode::kConcatenate: return Concatenate;
    case Opcode::kPad: return Pad;
    case Opcode::kDynamicSlice: return DynamicSlice;
    case Opcode::kDynamicUpdateSlice: return DynamicUpdateSlice;
    case Opcode::kGather: return Gather;
    case Opcode::kScatter: return Scatter;
    default: return nullptr;
  }
}

}  // namespace kiln::shape_rules
