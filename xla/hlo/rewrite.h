// The one way in which passes change a computation: a forward walk that replaces instructions.
#pragma once

#include <optional>

#include "absl/functional/function_ref.h"
#include "xla/hlo/builder.h"
#include "xla/hlo/ir.h"

namespace kiln {

// Returns the values that replace the instruction's results, or nothing to keep it. What it builds goes
// before the instruction and takes its location. The instruction's operands are already up to date.
// A replaced instruction is dropped, unless it is a parameter or gives one of the returned values.
using RewriteRule = absl::FunctionRef<std::optional<Values>(Builder&, Instruction&)>;

// Applies `rule` once to each instruction of `computation`, in linear time. True if any was replaced.
bool Rewrite(Computation& computation, RewriteRule rule);

// Visits `root` and every region under it once, regions before their owners.
void ForEachComputation(Computation& root, absl::FunctionRef<void(Computation&)> visit);

// Rewrites every computation of the module.
bool Rewrite(Module& module, RewriteRule rule);

}  // namespace kiln
