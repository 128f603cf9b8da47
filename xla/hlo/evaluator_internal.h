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
// For each index below `sizes`, in row-major order, the sum of its coordinates' offsets; -1 if any is
// negative.
using OffsetAlong = absl::FunctionRef<int64_t(int64_t axis, int64_t coordinate)>;
std::vector<int64_t> Positions(DimensionSpan sizes, OffsetAlong offset);
// The positions in an array of the elements that lie along `axes` from its first, in row-major order.
std::vector<int64_t> PositionsAlong(DimensionSpan sizes, DimensionSpan axes);
// The positions that the window at `which` covers in an array of these sizes and strides; -1 in padding and
// holes.
std::vector<int64_t> PositionsInWindow(const Window& window, DimensionSpan which, DimensionSpan sizes,
                                       DimensionSpan strides);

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
Literal EvaluateCholesky(const Instruction& instruction, const Literal& operand);
Literal EvaluateTriangularSolve(const Instruction& instruction, LiteralSpan operands);
Literals EvaluateRandomBits(const Instruction& instruction, const Literal& state);

}  // namespace kiln::evaluator
