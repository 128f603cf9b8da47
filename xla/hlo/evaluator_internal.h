// What the evaluator's files share.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "xla/hlo/evaluator.h"

namespace kiln::evaluator {

// Visits the indices of an array in row-major order, each with its position.
void ForEachIndex(DimensionSpan sizes, absl::FunctionRef<void(const Dimensions&, int64_t)> visit);
int64_t PositionOf(DimensionSpan index, DimensionSpan sizes);
bool IsInBounds(DimensionSpan index, DimensionSpan sizes);
// The positions in an array of the elements that lie along `axes` from its first, in row-major order.
std::vector<int64_t> PositionsAlong(DimensionSpan sizes, DimensionSpan axes);
// The coordinate that element `offset` of window number `window` reads; negative in padding and in holes.
int64_t WindowCoordinate(const WindowDimension& dimension, int64_t window, int64_t offset, int64_t size);

void CopyElement(const Literal& from, int64_t from_position, Literal& to, int64_t to_position);

// Sets one element of the result of an elementwise instruction.
void EvaluateElement(const Instruction& instruction, LiteralSpan operands, int64_t position, Literal& result);
Literal Converted(const Literal& array, ElementType type);
// The 64-bit type of the same kind, or c128.
ElementType WidestType(ElementType type);
// Integers that are ordered as the elements are in total order.
int64_t TotalOrderKey(const Literal& array, int64_t position);

// Runs a region on scalars many times over without allocating.
class ScalarRegion {
 public:
  explicit ScalarRegion(const Computation& region);

  void SetArgument(int64_t number, const Literal& array, int64_t position);
  void Run();
  const Literal& result(int64_t number) const { return results_[number]; }
  const absl::Status& status() const { return status_; }  // The first failure of any run.

  // As a combiner: folds element `position` of `arrays` into element `target` of `accumulators`.
  void Accumulate(Literals& accumulators, int64_t target, LiteralSpan arrays, int64_t position);

 private:
  struct Step {
    const Instruction* instruction;
    Literals operands, results;
  };
  // Literals share their bytes, so each value has one cell that its producer and its users all see.
  Literals arguments_;
  std::vector<Step> steps_;
  Literals results_;
  absl::Status status_;
};

// One function for each family of operations.
Literal EvaluateMovement(const Instruction& instruction, LiteralSpan operands);
Literal EvaluateGather(const Instruction& instruction, LiteralSpan operands);
absl::StatusOr<Literals> EvaluateScatter(const Instruction& instruction, LiteralSpan operands);
absl::StatusOr<Literals> EvaluateReduction(const Instruction& instruction, LiteralSpan operands);
absl::StatusOr<Literals> EvaluateSelectAndScatter(const Instruction& instruction, LiteralSpan operands);
absl::StatusOr<Literals> EvaluateSort(const Instruction& instruction, LiteralSpan operands);
Literals EvaluateTopK(const Instruction& instruction, const Literal& operand);
Literal EvaluateDot(const Instruction& instruction, LiteralSpan operands);
Literal EvaluateConvolution(const Instruction& instruction, LiteralSpan operands);
Literal EvaluateFft(const Instruction& instruction, const Literal& operand);

}  // namespace kiln::evaluator
