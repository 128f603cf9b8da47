#include "xla/passes/neutral_values.h"

#include <algorithm>
#include <array>
#include <optional>

#include "xla/hlo/evaluator.h"
#include "xla/hlo/pattern.h"

namespace kiln {

bool HasNeutralInitialValues(const Instruction& reduction) {
  const Computation& combiner = *reduction.regions[0];
  if (std::ranges::any_of(combiner.instructions, [](const auto& each) { return !each->regions.empty(); })) {
    return false;  // It may never end.
  }
  Literals initial;
  for (const Value operand : ValueSpan(reduction.operands).last(reduction.shapes.size())) {
    const std::optional<Literal> scalar = SplatOf(operand);
    if (!scalar) return false;
    initial.push_back(*scalar);
  }
  return std::ranges::all_of(std::array{0, 1}, [&](int number) {
    Literals sample, arguments = initial;
    for (const Shape& shape : reduction.shapes) sample.push_back(Literal::Scalar(shape.type, number));
    arguments.insert(arguments.end(), sample.begin(), sample.end());
    const absl::StatusOr<Literals> after = Evaluate(combiner, arguments);
    std::ranges::rotate(arguments, arguments.begin() + std::ssize(initial));
    const absl::StatusOr<Literals> before = Evaluate(combiner, arguments);
    return after.ok() && before.ok() && *after == sample && *before == sample;
  });
}

}  // namespace kiln
