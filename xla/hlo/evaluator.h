// The reference evaluator: what each operation means, written to be read rather than to be fast. It shares
// no code with the code generator, which is tested against it.
//
// Sums and products of many floats are accumulated in double precision and rounded once. Denormals are kept.
// Custom calls and what concerns other devices are Unimplemented.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "xla/base/literal.h"
#include "xla/hlo/ir.h"

namespace kiln {

using Literals = std::vector<Literal>;
using LiteralSpan = absl::Span<const Literal>;

// The computation must be verified.
absl::StatusOr<Literals> Evaluate(const Computation& computation, LiteralSpan arguments);
absl::StatusOr<Literals> Evaluate(const Instruction& instruction, LiteralSpan operands);

Literal Filled(const Literal& scalar, const Dimensions& sizes);

// An element of an integer array as a position: an unsigned value too large for int64_t saturates.
int64_t ReadIndex(const Literal& indices, int64_t position);

}  // namespace kiln
