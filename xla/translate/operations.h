// The translation of each StableHLO operation that does not refer to functions or to values around it.
#pragma once

#include "absl/status/statusor.h"
#include "xla/hlo/builder.h"
#include "xla/translate/vhlo_operation.h"

namespace kiln {

// One operation on its way into the IR. What it adds is not checked: the verifier runs afterwards.
struct Translation {
  Builder& builder;
  const VhloOperation& source;
  const Module& module;  // Has only its counts of devices yet.
  int64_t only_device;   // That is to run it for all the others, or -1.
  Instruction draft;     // Has the operands, result shapes and regions, with tuples flattened.

  // Adds the draft as this operation.
  Values Finish(Opcode opcode, Attributes attributes = {});
  // Adds a helper with one result.
  Value Add(Opcode opcode, Shape shape, Values operands, Attributes attributes = {});
  Value Convert(Value operand, ElementType type);
  // For rules that look at operands or results before the verifier has counted them.
  absl::Status Expect(size_t operands, size_t results) const;
};

absl::StatusOr<Values> TranslateOperation(Translation& translation);

// For operations that do nothing on one device, and those whose results may be or must be zero there.
absl::StatusOr<Values> TranslateAsIdentity(Translation& translation);
absl::StatusOr<Values> TranslateAsZeros(Translation& translation);

}  // namespace kiln
