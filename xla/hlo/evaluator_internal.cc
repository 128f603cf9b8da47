#include "xla/hlo/evaluator_internal.h"

#include <cstring>

#include "absl/container/flat_hash_map.h"

namespace kiln::evaluator {

void ForEachIndex(DimensionSpan sizes, absl::FunctionRef<void(const Dimensions&, int64_t)> visit) {
  Dimensions index(sizes.size(), 0);
  for (int64_t position = 0, count = Product(sizes); position < count; ++position) {
    visit(index, position);
    for (int64_t axis = std::ssize(sizes) - 1; axis >= 0 && ++index[axis] == sizes[axis]; --axis) {
      index[axis] = 0;
    }
  }
}

std::vector<int64_t> Positions(DimensionSpan sizes, OffsetAlong offset) {
  std::vector<int64_t> positions(Product(sizes));
  // From the last axis outwards, each coordinate gets a shifted copy of the `known` positions.
  for (int64_t axis = std::ssize(sizes) - 1, known = 1; axis >= 0 && !positions.empty();
       known *= sizes[axis--]) {
    for (int64_t coordinate = sizes[axis] - 1; coordinate >= 0; --coordinate) {
      const int64_t shift = offset(axis, coordinate);
      for (int64_t i = 0; i < known; ++i) {
        positions[coordinate * known + i] = shift < 0 || positions[i] < 0 ? -1 : positions[i] + shift;
      }
    }
  }
  return positions;
}

std::vector<int64_t> PositionsAlong(DimensionSpan sizes, DimensionSpan axes) {
  const Dimensions strides = Pick(RowMajorStrides(sizes), axes);
  return Positions(Pick(sizes, axes),
                   [&](int64_t axis, int64_t coordinate) { return coordinate * strides[axis]; });
}

std::vector<int64_t> PositionsInWindow(const Window& window, DimensionSpan which, DimensionSpan sizes,
                                       DimensionSpan strides) {
  Dimensions extents;
  for (const WindowDimension& dimension : window.dimensions) extents.push_back(dimension.size);
  return Positions(extents, [&](int64_t axis, int64_t offset) {
    const WindowDimension& dimension = window.dimensions[axis];
    const int64_t dilated =
        which[axis] * dimension.stride + offset * dimension.window_dilation - dimension.padding_low;
    const int64_t coordinate = dilated / dimension.base_dilation;
    const bool is_element =
        dilated >= 0 && dilated % dimension.base_dilation == 0 && coordinate < sizes[axis];
    return is_element ? coordinate * strides[axis] : -1;
  });
}

void CopyElement(const Literal& from, int64_t from_position, Literal& to, int64_t to_position) {
  const int64_t width = ByteWidth(from.shape().type);
  std::memmove(to.mutable_data() + to_position * width, from.bytes().data() + from_position * width, width);
}

ScalarRegion::ScalarRegion(const Computation& region) {
  absl::flat_hash_map<Value, Literal> cells;
  for (const auto& instruction : region.instructions) {
    Step step = {.instruction = instruction.get()};
    for (Value operand : instruction->operands) step.operands.push_back(cells.at(operand));
    for (Value result : instruction->results()) {
      step.results.push_back(cells[result] = Literal(result.shape()));
    }
    if (instruction->opcode != Opcode::kParameter) steps_.push_back(std::move(step));
  }
  for (Instruction* parameter : region.parameters) arguments_.push_back(cells.at(parameter->result()));
  for (Value result : region.results) results_.push_back(cells.at(result));
}

void ScalarRegion::SetArgument(int64_t number, const Literal& array, int64_t position) {
  CopyElement(array, position, arguments_[number], 0);
}

void ScalarRegion::Run() {
  for (Step& step : steps_) {
    if (IsElementwise(step.instruction->opcode) && step.results[0].shape().rank() == 0 &&
        step.operands[0].shape().rank() == 0) {
      EvaluateElement(*step.instruction, step.operands, 0, step.results[0]);
      continue;
    }
    const absl::StatusOr<Literals> values = Evaluate(*step.instruction, step.operands);
    status_.Update(values.status());
    for (size_t i = 0; values.ok() && i < values->size(); ++i) {
      const absl::Span<const std::byte> bytes = (*values)[i].bytes();
      if (!bytes.empty()) std::memmove(step.results[i].mutable_data(), bytes.data(), bytes.size());
    }
  }
}

void ScalarRegion::Accumulate(Literals& accumulators, int64_t target, LiteralSpan arrays, int64_t position) {
  const int64_t count = std::ssize(accumulators);
  for (int64_t i = 0; i < count; ++i) {
    SetArgument(i, accumulators[i], target);
    SetArgument(count + i, arrays[i], position);
  }
  Run();
  for (int64_t i = 0; i < count; ++i) CopyElement(results_[i], 0, accumulators[i], target);
}

}  // namespace kiln::evaluator
