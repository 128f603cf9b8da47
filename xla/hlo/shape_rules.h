// The parts of shape inference. Each rule may assume that the instruction fits its opcode's Signature.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "xla/base/status.h"
#include "xla/hlo/ir.h"

namespace kiln::shape_rules {

using Inferred = absl::StatusOr<Shapes>;

std::string Text(DimensionSpan values);  // "{1,2}"
std::string Text(const Shapes& shapes);  // "(f32[2], s32[])"

// That `axes` are distinct dimensions of an array of this rank.
absl::Status CheckAxes(std::string_view what, DimensionSpan axes, int64_t rank);
absl::Status CheckShape(std::string_view what, const Shape& actual, const Shape& expected);
absl::Status CheckRegion(std::string_view what, const Computation& region, const Shapes& parameters,
                         const Shapes& results);
// That the arrays have the same sizes, and that `combiner` folds their elements.
absl::Status CheckCombiner(const Computation& combiner, ValueSpan arrays);
absl::Status CheckSameSizes(ValueSpan arrays);
// The shape that the instruction gives for a result that cannot be inferred.
absl::StatusOr<Shape> Declared(const Instruction& instruction, int index = 0);

inline constexpr int64_t kTooLarge = kMaxElementCount + 1;
// The size of a dimension once padded, which may be negative; kTooLarge if any step could overflow.
int64_t PaddedSize(int64_t size, int64_t low, int64_t high, int64_t interior);

// Each file of rules knows its own opcodes, and gives null for the others.
using Rule = Inferred (*)(const Instruction& instruction);
Rule MovementRule(Opcode opcode);
Rule AlgorithmRule(Opcode opcode);  // Of those that combine many elements.
Rule DeviceRule(Opcode opcode);

}  // namespace kiln::shape_rules
