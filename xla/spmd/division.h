// Chooses how to divide one operation among the devices.
#pragma once

#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "xla/hlo/ir.h"
#include "xla/spmd/factors.h"

namespace kiln::spmd {

struct Division {
  std::vector<Sharding> shardings;  // In which the operands are read and the results made.
  MeshAxes reduced;                 // That divide reduced factors. The results are unreduced along them.
};

// `shardings` are those that the operands have and that the results should get. That of an operand which can
// be made in any is null. Takes the division that needs the least communication and work.
Division Divide(const Instruction& instruction, absl::Span<const Sharding* const> shardings);

// The first that is unreduced, among those in which the operation is linear.
std::optional<size_t> FindUnreducedOperand(const Instruction& instruction,
                                           absl::Span<const Sharding* const> shardings);

}  // namespace kiln::spmd
