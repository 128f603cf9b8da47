// For tests that run one pass on HLO text.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "xla/hlo/ir.h"

namespace kiln {

// The results as nested expressions, without shapes or attributes: "add(p0, 1), while(p1){...}{...}.2". A
// number is a splat, braces hold a region, and a suffix picks one of several results.
std::string Formula(const Computation& computation);

// Runs `pass` and returns the formula of the entry. Returns a complaint instead if the pass fails, leaves
// invalid HLO, misreports a change, or changes what the evaluator computes from special values: NaN,
// infinities, both zeros and the extremes of each type.
std::string FormulaAfter(absl::StatusOr<bool> (*pass)(Module&), std::string_view text);

}  // namespace kiln
