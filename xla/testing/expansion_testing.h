// For the tests of passes that replace an operation by others.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <vector>

#include "absl/functional/function_ref.h"
#include "xla/hlo/builder.h"
#include "xla/hlo/evaluator.h"

namespace kiln {

Module ModuleOf(absl::FunctionRef<Values(Builder&)> build);
std::vector<const Instruction*> InstructionsOf(const Module& module, Opcode opcode);

Literal ArrayOf(const Shape& shape, std::initializer_list<double> elements);
// Whole numbers from -4 to 4, whose sums and products are exact.
Literal SmallNumbers(const Shape& shape, uint32_t seed = 1);

using Expansion = absl::StatusOr<bool> (*)(Module&);

Literals ExpandAndEvaluate(Expansion pass, Module& module, LiteralSpan arguments = {});
// Whether the results on small numbers are equal before and after `pass`.
bool KeepsResults(Expansion pass, Module& module);

}  // namespace kiln
