// The reference evaluator for programs of several devices.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "xla/hlo/evaluator.h"

namespace kiln {

// Takes and gives each device's arrays. All devices must take the same branches.
absl::StatusOr<std::vector<Literals>> EvaluateTogether(const Computation& computation,
                                                       const std::vector<Literals>& arguments);

// Each device's part of whole arguments, as a partitioned module says, with junk in the padding.
std::vector<Literals> DivideArguments(const Module& module, LiteralSpan arguments);
// The way back, to arrays of `shapes`. It is an error if two copies of an element differ.
absl::StatusOr<Literals> JoinResults(const Module& module, const std::vector<Literals>& parts,
                                     const Shapes& shapes);

}  // namespace kiln
