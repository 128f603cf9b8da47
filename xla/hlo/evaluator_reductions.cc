// Operations that fold elements with a region, and those that order them.
#include <algorithm>
#include <memory>

#include "xla/base/status.h"
#include "xla/hlo/builder.h"
#include "xla/hlo/evaluator_internal.h"

namespace kiln::evaluator {
namespace {

// Visits each window with the positions of the operand's elements in it, which leaves out padding.
void ForEachWindow(const Window& window, const Dimensions& counts, const Dimensions& sizes,
                   absl::FunctionRef<void(int64_t number, DimensionSpan positions)> visit) {
  const Dimensions strides = RowMajorStrides(sizes);
  ForEachIndex(counts, [&](const Dimensions& which, int64_t number) {
    std::vector<int64_t> positions = PositionsInWindow(window, which, sizes, strides);
    std::erase(positions, -1);
    visit(number, positions);
  });
}

absl::StatusOr<Literals> Fold(const Instruction& instruction, const Computation& region,
                              LiteralSpan operands) {
  const LiteralSpan arrays = operands.first(operands.size() / 2),
                    initial = operands.last(operands.size() / 2);
  const Dimensions& sizes = arrays[0].shape().dimensions;
  Literals results;
  for (const Literal& scalar : initial) results.push_back(Filled(scalar, instruction.shape().dimensions));
  ScalarRegion combiner(region);

  if (instruction.opcode == Opcode::kReduce) {
    Dimensions axes = instruction.get<Axes>().values;
    std::ranges::sort(
        axes);  // The order of the list means nothing, even to a combiner that does not commute.
    const std::vector<int64_t> starts = PositionsAlong(sizes, Complement(sizes.size(), axes));
    const std::vector<int64_t> offsets = PositionsAlong(sizes, axes);
    for (size_t target = 0; target < starts.size(); ++target) {
      for (int64_t offset : offsets) combiner.Accumulate(results, target, arrays, starts[target] + offset);
    }
  } else if (instruction.opcode == Opcode::kReduceWindow) {
    ForEachWindow(instruction.get<Window>(), instruction.shape().dimensions, sizes,
                  [&](int64_t target, DimensionSpan positions) {
                    for (int64_t position : positions) combiner.Accumulate(results, target, arrays, position);
                  });
  } else {
    const auto [axis, reverse] = instruction.get<ScanOrder>();
    std::vector<int64_t> line = PositionsAlong(sizes, {axis});
    if (reverse) std::ranges::reverse(line);
    for (int64_t start : PositionsAlong(sizes, Complement(sizes.size(), {axis}))) {
      for (size_t step = 0; step < line.size(); ++step) {
        const int64_t position = start + line[step];
        for (Literal& result : results) {
          if (step > 0) CopyElement(result, start + line[step - 1], result, position);
        }
        combiner.Accumulate(results, position, arrays, position);
      }
    }
  }
  KILN_RETURN_IF_ERROR(combiner.status());
  return results;
}

bool IsSumOrProductOfFloats(const Computation& region) {
  const Value root = region.results[0];
  return region.instructions.size() == 3 && region.results.size() == 1 &&
         (root->opcode == Opcode::kAdd || root->opcode == Opcode::kMultiply) &&
         root->operands[0] != root->operands[1] && IsFloat(ComponentType(root.type()));
}

// Visits each line along `axis`: its positions in order, and then stably sorted by `less`.
void ForEachSortedLine(const Dimensions& sizes, int64_t axis, absl::FunctionRef<bool(int64_t, int64_t)> less,
                       absl::FunctionRef<void(DimensionSpan line, DimensionSpan sorted)> visit) {
  const std::vector<int64_t> offsets = PositionsAlong(sizes, {axis});
  for (int64_t start : PositionsAlong(sizes, Complement(sizes.size(), {axis}))) {
    std::vector<int64_t> line = offsets;
    for (int64_t& position : line) position += start;
    // A merge sort, since std::stable_sort may run off the end with a comparator that is not an order.
    std::vector<int64_t> sorted = line, merged(line.size());
    for (size_t run = 1; run < line.size(); run *= 2, sorted.swap(merged)) {
      for (size_t first = 0; first < line.size(); first += 2 * run) {
        const auto at = [&](size_t offset) { return sorted.begin() + std::min(first + offset, line.size()); };
        std::merge(at(0), at(run), at(run), at(2 * run), merged.begin() + first, less);
      }
    }
    visit(line, sorted);
  }
}

}  // namespace

absl::StatusOr<Literals> EvaluateReduction(const Instruction& instruction, LiteralSpan operands) {
  const Computation& region = *instruction.regions[0];
  if (!IsSumOrProductOfFloats(region)) return Fold(instruction, region, operands);
  const ElementType type = instruction.shape().type, wide = WidestType(type);
  KILN_ASSIGN_OR_RETURN(const Literals results,
                        Fold(instruction, *BinaryRegion(region.results[0]->opcode, wide),
                             {Converted(operands[0], wide), Converted(operands[1], wide)}));
  return Literals{Converted(results[0], type)};
}

absl::StatusOr<Literals> EvaluateSelectAndScatter(const Instruction& instruction, LiteralSpan operands) {
  const Literal& operand = operands[0];
  const Dimensions& sizes = operand.shape().dimensions;
  Literals results = {Filled(operands[2], sizes)};
  ScalarRegion keeps_first(*instruction.regions[0]), combiner(*instruction.regions[1]);
  const auto scatter = [&](int64_t source, DimensionSpan positions) {
    if (positions.empty()) return;
    int64_t selected = positions[0];
    for (int64_t position : positions.subspan(1)) {
      keeps_first.SetArgument(0, operand, selected);
      keeps_first.SetArgument(1, operand, position);
      keeps_first.Run();
      if (keeps_first.result(0).GetInteger(0) == 0) selected = position;
    }
    combiner.Accumulate(results, selected, operands.subspan(1, 1), source);
  };
  ForEachWindow(instruction.get<Window>(), operands[1].shape().dimensions, sizes, scatter);
  KILN_RETURN_IF_ERROR(keeps_first.status());
  KILN_RETURN_IF_ERROR(combiner.status());
  return results;
}

absl::StatusOr<Literals> EvaluateSort(const Instruction& instruction, LiteralSpan operands) {
  Literals results(instruction.shapes.begin(), instruction.shapes.end());
  ScalarRegion comparator(*instruction.regions[0]);
  const auto less = [&](int64_t a, int64_t b) {
    for (size_t i = 0; i < operands.size(); ++i) {
      comparator.SetArgument(2 * i, operands[i], a);
      comparator.SetArgument(2 * i + 1, operands[i], b);
    }
    comparator.Run();
    return comparator.result(0).GetInteger(0) != 0;
  };
  ForEachSortedLine(instruction.shape().dimensions, instruction.get<SortOrder>().dimension, less,
                    [&](DimensionSpan line, DimensionSpan sorted) {
                      for (size_t i = 0; i < operands.size(); ++i) {
                        for (size_t j = 0; j < line.size(); ++j) {
                          CopyElement(operands[i], sorted[j], results[i], line[j]);
                        }
                      }
                    });
  KILN_RETURN_IF_ERROR(comparator.status());
  return results;
}

Literals EvaluateTopK(const Instruction& instruction, const Literal& operand) {
  const TopK& top = instruction.get<TopK>();
  Literal values(instruction.shapes[0]), positions(instruction.shapes[1]);
  const auto before = [&](int64_t a, int64_t b) {
    return TotalOrderKey(operand, top.largest ? b : a) < TotalOrderKey(operand, top.largest ? a : b);
  };
  int64_t target = 0;
  ForEachSortedLine(operand.shape().dimensions, operand.shape().rank() - 1, before,
                    [&](DimensionSpan line, DimensionSpan sorted) {
                      for (int64_t position : sorted.first(top.k)) {
                        CopyElement(operand, position, values, target);
                        positions.SetInteger(target++, position - line[0]);
                      }
                    });
  return {values, positions};
}

}  // namespace kiln::evaluator
