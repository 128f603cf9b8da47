// Compares a way of running programs with the reference evaluator.
#pragma once

#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "xla/testing/random_program.h"

namespace kiln {

// May change the module.
using Runner = absl::FunctionRef<absl::StatusOr<Literals>(Module&, LiteralSpan arguments)>;

// Describes the first error or wrong element. Results must have the evaluator's bits, except that all NaNs
// are alike, and that what depends on an operation which is not correctly rounded need only be close.
std::optional<std::string> FindDifference(const TestProgram& program, Runner run);

using Check = absl::FunctionRef<std::optional<std::string>(const TestProgram&)>;

// If `check` finds fault with the program, cuts the program down while it still does, and reports the fault,
// the HLO text and the arguments.
std::optional<std::string> CheckAndShrink(TestProgram program, Check check);

}  // namespace kiln
