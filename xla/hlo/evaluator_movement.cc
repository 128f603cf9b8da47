// Operations that move elements without changing them, and scatter.
#include <algorithm>

#include "absl/algorithm/container.h"
#include "absl/log/log.h"
#include "xla/base/status.h"
#include "xla/hlo/evaluator_internal.h"

namespace kiln::evaluator {
namespace {

// Gives one coordinate of an index into one array from an index into another.
using CoordinateMap = absl::FunctionRef<int64_t(const Dimensions& index, int64_t axis)>;

Dimensions Mapped(const Dimensions& index, int64_t rank, CoordinateMap map) {
  Dimensions mapped(rank);
  for (int64_t axis = 0; axis < rank; ++axis) mapped[axis] = map(index, axis);
  return mapped;
}

// result[index] = operand[map(index)]
Literal Read(const Literal& operand, const Shape& shape, CoordinateMap map) {
  Literal result(shape);
  const Shape& from = operand.shape();
  ForEachIndex(shape.dimensions, [&](const Dimensions& index, int64_t position) {
    CopyElement(operand, PositionOf(Mapped(index, from.rank(), map), from.dimensions), result, position);
  });
  return result;
}

// result[map(index)] = piece[index], where that is in bounds.
void Write(const Literal& piece, Literal& result, CoordinateMap map) {
  const Shape& to = result.shape();
  ForEachIndex(piece.shape().dimensions, [&](const Dimensions& index, int64_t position) {
    const Dimensions target = Mapped(index, to.rank(), map);
    if (IsInBounds(target, to.dimensions)) {
      CopyElement(piece, position, result, PositionOf(target, to.dimensions));
    }
  });
}

Literal Copy(const Literal& array) { return Literal(array.shape(), array.bytes()); }

int64_t ClampedStart(int64_t start, int64_t size, int64_t window) {
  return std::clamp<int64_t>(start, 0, size - window);
}

// The index into the operand of a gather or scatter that goes with `index` into the window array.
Dimensions OperandIndex(const Indexing& indexing, const Dimensions& index, const Literal& indices,
                        DimensionSpan sizes, absl::FunctionRef<int64_t(int64_t start, int64_t axis)> bound) {
  Dimensions operand_index(sizes.size(), 0);
  const Dimensions& index_sizes = indices.shape().dimensions;
  const bool has_vector = indexing.index_vector_dimension < std::ssize(index_sizes);
  Dimensions where = Pick(index, Complement(index.size(), indexing.window_dimensions));
  if (has_vector) where.insert(where.begin() + indexing.index_vector_dimension, 0);
  for (size_t i = 0; i < indexing.operand_batch_dimensions.size(); ++i) {
    operand_index[indexing.operand_batch_dimensions[i]] = where[indexing.index_batch_dimensions[i]];
  }
  for (size_t i = 0; i < indexing.start_dimensions.size(); ++i) {
    if (has_vector) where[indexing.index_vector_dimension] = i;
    const int64_t axis = indexing.start_dimensions[i];
    operand_index[axis] = bound(ReadIndex(indices, PositionOf(where, index_sizes)), axis);
  }
  const Dimensions spanned =
      Complement(sizes.size(), Joined(indexing.collapsed_dimensions, indexing.operand_batch_dimensions));
  for (size_t i = 0; i < spanned.size(); ++i) {
    operand_index[spanned[i]] += index[indexing.window_dimensions[i]];
  }
  return operand_index;
}

}  // namespace

Literal EvaluateMovement(const Instruction& instruction, LiteralSpan operands) {
  const Shape& shape = instruction.shape();
  const Literal& operand = operands[0];
  const Dimensions& sizes = operand.shape().dimensions;
  switch (instruction.opcode) {
    case Opcode::kBroadcast:
      return Read(operand, shape, [&](const Dimensions& index, int64_t axis) {
        return sizes[axis] == 1 ? 0 : index[instruction.get<Axes>().values[axis]];
      });
    case Opcode::kTranspose: {
      const Dimensions inverse = InversePermutation(instruction.get<Axes>().values);
      return Read(operand, shape,
                  [&](const Dimensions& index, int64_t axis) { return index[inverse[axis]]; });
    }
    case Opcode::kReverse:
      return Read(operand, shape, [&](const Dimensions& index, int64_t axis) {
        const bool reversed = absl::c_linear_search(instruction.get<Axes>().values, axis);
        return reversed ? sizes[axis] - 1 - index[axis] : index[axis];
      });
    case Opcode::kSlice: {
      const SliceBounds& bounds = instruction.get<SliceBounds>();
      return Read(operand, shape, [&](const Dimensions& index, int64_t axis) {
        return bounds.starts[axis] + index[axis] * bounds.strides[axis];
      });
    }
    case Opcode::kDynamicSlice:
      return Read(operand, shape, [&](const Dimensions& index, int64_t axis) {
        return index[axis] +
               ClampedStart(ReadIndex(operands[1 + axis], 0), sizes[axis], shape.dimensions[axis]);
      });
    case Opcode::kDynamicUpdateSlice: {
      Literal result = Copy(operand);
      const Dimensions& window = operands[1].shape().dimensions;
      Write(operands[1], result, [&](const Dimensions& index, int64_t axis) {
        return index[axis] + ClampedStart(ReadIndex(operands[2 + axis], 0), sizes[axis], window[axis]);
      });
      return result;
    }
    case Opcode::kConcatenate: {
      Literal result(shape);
      const int64_t joined = instruction.get<Axis>().value;
      int64_t start = 0;
      for (const Literal& piece : operands) {
        Write(piece, result, [&](const Dimensions& index, int64_t axis) {
          return index[axis] + (axis == joined ? start : 0);
        });
        start += piece.shape().dimensions[joined];
      }
      return result;
    }
    case Opcode::kPad: {
      const Padding& padding = instruction.get<Padding>();
      Literal result = Read(operands[1], shape, [](const Dimensions&, int64_t) { return 0; });
      Write(operand, result, [&](const Dimensions& index, int64_t axis) {
        return padding.low[axis] + index[axis] * (padding.interior[axis] + 1);
      });
      return result;
    }
    default: LOG(FATAL) << instruction.opcode << " does not move data";
  }
}

Literal EvaluateGather(const Instruction& instruction, LiteralSpan operands) {
  const Indexing& indexing = instruction.get<Indexing>();
  const Dimensions& sizes = operands[0].shape().dimensions;
  Literal result(instruction.shape());
  ForEachIndex(result.shape().dimensions, [&](const Dimensions& index, int64_t position) {
    const Dimensions source =
        OperandIndex(indexing, index, operands[1], sizes, [&](int64_t start, int64_t axis) {
          return ClampedStart(start, sizes[axis], indexing.slice_sizes[axis]);
        });
    // Only a collapsed slice of size zero can be out of bounds, and the specification leaves that open.
    if (IsInBounds(source, sizes)) CopyElement(operands[0], PositionOf(source, sizes), result, position);
  });
  return result;
}

// As in XLA, a window that is partly out of bounds is dropped whole. Windows are applied in order.
absl::StatusOr<Literals> EvaluateScatter(const Instruction& instruction, LiteralSpan operands) {
  const Indexing& indexing = instruction.get<Indexing>();
  const size_t count = instruction.shapes.size();
  const Dimensions& sizes = instruction.shape().dimensions;
  const LiteralSpan updates = operands.subspan(count + 1);
  const Dimensions& update_sizes = updates[0].shape().dimensions;
  const Dimensions window_numbers = Complement(update_sizes.size(), indexing.window_dimensions);
  Literals results;
  for (const Literal& operand : operands.first(count)) results.push_back(Copy(operand));

  const auto target_of = [&](const Dimensions& index) {
    // Starts further out are no more out of bounds, and could overflow.
    return OperandIndex(indexing, index, operands[count], sizes,
                        [&](int64_t start, int64_t axis) { return std::min(start, sizes[axis]); });
  };
  ScalarRegion combiner(*instruction.regions[0]);
  ForEachIndex(Pick(update_sizes, window_numbers), [&](const Dimensions& window, int64_t) {
    Dimensions index(update_sizes.size(), 0), last = update_sizes;
    for (int64_t& coordinate : last) --coordinate;
    for (size_t i = 0; i < window.size(); ++i) index[window_numbers[i]] = last[window_numbers[i]] = window[i];
    if (!IsInBounds(target_of(index), sizes) || !IsInBounds(target_of(last), sizes)) return;
    ForEachIndex(Pick(update_sizes, indexing.window_dimensions), [&](const Dimensions& offset, int64_t) {
      for (size_t i = 0; i < offset.size(); ++i) index[indexing.window_dimensions[i]] = offset[i];
      combiner.Accumulate(results, PositionOf(target_of(index), sizes), updates,
                          PositionOf(index, update_sizes));
    });
  });
  KILN_RETURN_IF_ERROR(combiner.status());
  return results;
}

}  // namespace kiln::evaluator
