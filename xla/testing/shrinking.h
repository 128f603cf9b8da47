// Cuts a program down to the part that shows a fault.
#pragma once

#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "xla/testing/random_program.h"

namespace kiln {

// Describes what is wrong with the program, if anything.
using Check = absl::FunctionRef<std::optional<std::string>(const TestProgram&)>;

// Simplifies `program` for as long as `check` still finds fault with it, and keeps `fault` up to date. The
// operations that remain see the values that they saw before, so the program stays exact.
void Shrink(TestProgram& program, std::string& fault, Check check);

}  // namespace kiln
