// Where XLA's operations differ from the IR's, and how the parser bridges the difference.
#pragma once

#include "absl/status/statusor.h"
#include "xla/hlo/builder.h"
#include "xla/hlo/text/tree.h"

namespace kiln::text {

// Adds an instruction in XLA's form, whose operands nest as `operands` do, and checks it. If its shapes are
// not given, they are inferred.
absl::StatusOr<Values> AddXlaInstruction(Scanner& scanner, Builder& builder, const Module& module,
                                         Instruction instruction, const Tree& operands, bool has_shapes);

// Reads the memory of one leaf with the shape and layout of another.
absl::StatusOr<Value> AddBitcast(Builder& builder, const Tree& operand, const Tree& result);

}  // namespace kiln::text
