// The reference evaluator for programs of several devices.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "xla/hlo/evaluator.h"

namespace kiln {

// Takes and gives each device's arrays. All devices must take the same branches.
absl::StatusOr<std::vector<Literals>> EvaluateTogether(const Computation& computation,
                                                       const std::vector<Literals>& arguments);

// Divides whole arguments as a partitioned module says, with junk in their padding, and joins its results
// into arrays of `shapes`. It is an error if two copies of an element differ.
absl::StatusOr<Literals> EvaluateOnDevices(const Module& module, LiteralSpan arguments, const Shapes& shapes);

}  // namespace kiln
