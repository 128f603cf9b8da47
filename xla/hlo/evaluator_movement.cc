// Operations that move elements without changing them, and scatter.
#include <algorithm>
#include <vector>

#include "absl/log/log.h"
#include "xla/base/status.h"
#include "xla/hlo/evaluator_internal.h"

namespace kiln::evaluator {
namespace {

// Each element of the result is the one of the operand at its offsets.
Literal Read(const Literal& operand, const Shape& shape, OffsetAlong offset) {
  Literal result(shape);
  for (int64_t target = 0; const int64_t source : Positions(shape.dimensions, offset)) {
    CopyElement(operand, source, result, target++);
  }
  return result;
}

// Each element of the piece goes to the coordinates that `place` gives, if those are in bounds.
void Write(const Literal& piece, Literal& result, OffsetAlong place) {
  const Dimensions &sizes = result.shape().dimensions, strides = RowMajorStrides(sizes);
  const auto offset = [&](int64_t axis, int64_t i) {
    const int64_t coordinate = place(axis, i);
    return coordinate >= 0 && coordinate < sizes[axis] ? coordinate * strides[axis] : -1;
  };
  const std::vector<int64_t> targets = Positions(piece.shape().dimensions, offset);
  for (size_t source = 0; source < targets.size(); ++source) {
    if (targets[source] >= 0) CopyElement(piece, source, result, targets[source]);
  }
}

Literal Copy(const Literal& array) { return Literal(array.shape(), array.bytes()); }

int64_t ClampedStart(int64_t start, int64_t size, int64_t window) {
  return std::clamp<int64_t>(start, 0, size - window);
}

// Pairs each element of the window array of a gather or scatter with one of the operand, window by window.
// `place` may move a window's start, and one that then does not fit is skipped.
void ForEachIndexed(const Indexing& indexing, const Dimensions& sizes, const Literal& indices,
                    const Dimensions& window_array,
                    absl::FunctionRef<int64_t(int64_t start, int64_t axis)> place,
                    absl::FunctionRef<void(int64_t in_operand, int64_t in_windows)> visit) {
  if (Product(window_array) == 0) return;
  const Dimensions strides = RowMajorStrides(sizes);
  const Dimensions spanned =
      Complement(sizes.size(), Joined(indexing.collapsed_dimensions, indexing.operand_batch_dimensions));
  Dimensions window(sizes.size(), 1);
  for (size_t i = 0; i < spanned.size(); ++i)
    window[spanned[i]] = window_array[indexing.window_dimensions[i]];
  const std::vector<int64_t> operand_offsets =
      Positions(window, [&](int64_t axis, int64_t i) { return i * strides[axis]; });
  const std::vector<int64_t> window_offsets = PositionsAlong(window_array, indexing.window_dimensions);
  const std::vector<int64_t> window_starts =
      PositionsAlong(window_array, Complement(window_array.size(), indexing.window_dimensions));

  Dimensions numbers = indices.shape().dimensions;
  const int64_t vector_axis = indexing.index_vector_dimension;
  if (vector_axis == std::ssize(numbers)) numbers.push_back(1);
  const std::vector<int64_t> vector = PositionsAlong(numbers, {vector_axis});
  const std::vector<int64_t> vector_starts =
      PositionsAlong(numbers, Complement(numbers.size(), {vector_axis}));
  numbers[vector_axis] = 1;
  ForEachIndex(numbers, [&](const Dimensions& which, int64_t number) {
    Dimensions start(sizes.size(), 0);
    for (size_t i = 0; i < indexing.operand_batch_dimensions.size(); ++i) {
      start[indexing.operand_batch_dimensions[i]] = which[indexing.index_batch_dimensions[i]];
    }
    for (size_t i = 0; i < vector.size(); ++i) {
      const int64_t axis = indexing.start_dimensions[i];
      start[axis] = place(ReadIndex(indices, vector_starts[number] + vector[i]), axis);
    }
    int64_t first = 0;
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      if (start[axis] < 0 || start[axis] > sizes[axis] - window[axis]) return;
      first += start[axis] * strides[axis];
    }
    for (size_t i = 0; i < window_offsets.size(); ++i) {
      visit(first + operand_offsets[i], window_starts[number] + window_offsets[i]);
    }
  });
}

}  // namespace

Literal EvaluateMovement(const Instruction& instruction, LiteralSpan operands) {
  const Shape& shape = instruction.shape();
  const Literal& operand = operands[0];
  const Dimensions &sizes = operand.shape().dimensions, strides = RowMajorStrides(sizes);
  switch (instruction.opcode) {
    case Opcode::kBroadcast: {
      Dimensions steps(shape.rank(), 0);
      for (size_t axis = 0; axis < sizes.size(); ++axis) {
        if (sizes[axis] != 1) steps[instruction.get<Axes>().values[axis]] = strides[axis];
      }
      return Read(operand, shape, [&](int64_t axis, int64_t i) { return i * steps[axis]; });
    }
    case Opcode::kTranspose: {
      const Dimensions steps = Pick(strides, instruction.get<Axes>().values);
      return Read(operand, shape, [&](int64_t axis, int64_t i) { return i * steps[axis]; });
    }
    case Opcode::kReverse:
      return Read(operand, shape, [&](int64_t axis, int64_t i) {
        return (Contains(instruction.get<Axes>().values, axis) ? sizes[axis] - 1 - i : i) * strides[axis];
      });
    case Opcode::kSlice: {
      const SliceBounds& bounds = instruction.get<SliceBounds>();
      return Read(operand, shape, [&](int64_t axis, int64_t i) {
        return (bounds.starts[axis] + i * bounds.strides[axis]) * strides[axis];
      });
    }
    case Opcode::kDynamicSlice:
      return Read(operand, shape, [&](int64_t axis, int64_t i) {
        const int64_t start = ReadIndex(operands[1 + axis], 0);
        return (ClampedStart(start, sizes[axis], shape.dimensions[axis]) + i) * strides[axis];
      });
    case Opcode::kDynamicUpdateSlice: {
      Literal result = Copy(operand);
      const Dimensions& window = operands[1].shape().dimensions;
      Write(operands[1], result, [&](int64_t axis, int64_t i) {
        return ClampedStart(ReadIndex(operands[2 + axis], 0), sizes[axis], window[axis]) + i;
      });
      return result;
    }
    case Opcode::kConcatenate: {
      Literal result(shape);
      const int64_t joined = instruction.get<Axis>().value;
      int64_t start = 0;
      for (const Literal& piece : operands) {
        Write(piece, result, [&](int64_t axis, int64_t i) { return axis == joined ? start + i : i; });
        start += piece.shape().dimensions[joined];
      }
      return result;
    }
    case Opcode::kPad: {
      const Padding& padding = instruction.get<Padding>();
      Literal result = Filled(operands[1], shape.dimensions);
      Write(operand, result,
            [&](int64_t axis, int64_t i) { return padding.low[axis] + i + i * padding.interior[axis]; });
      return result;
    }
    default: LOG(FATAL) << instruction.opcode << " does not move data";
  }
}

// Only a collapsed slice of size zero can be out of bounds, and the specification leaves that open.
Literal EvaluateGather(const Instruction& instruction, LiteralSpan operands) {
  const Indexing& indexing = instruction.get<Indexing>();
  const Dimensions& sizes = operands[0].shape().dimensions;
  Literal result(instruction.shape());
  ForEachIndexed(
      indexing, sizes, operands[1], result.shape().dimensions,
      [&](int64_t start, int64_t axis) {
        return ClampedStart(start, sizes[axis], indexing.slice_sizes[axis]);
      },
      [&](int64_t source, int64_t target) { CopyElement(operands[0], source, result, target); });
  return result;
}

// As in XLA, a window that is partly out of bounds is dropped whole. Windows are applied in order.
absl::StatusOr<Literals> EvaluateScatter(const Instruction& instruction, LiteralSpan operands) {
  const size_t count = instruction.shapes.size();
  const LiteralSpan updates = operands.subspan(count + 1);
  Literals results;
  for (const Literal& operand : operands.first(count)) results.push_back(Copy(operand));
  ScalarRegion combiner(*instruction.regions[0]);
  ForEachIndexed(
      instruction.get<Indexing>(), instruction.shape().dimensions, operands[count],
      updates[0].shape().dimensions, [](int64_t start, int64_t) { return start; },
      [&](int64_t target, int64_t source) { combiner.Accumulate(results, target, updates, source); });
  KILN_RETURN_IF_ERROR(combiner.status());
  return results;
}

}  // namespace kiln::evaluator
