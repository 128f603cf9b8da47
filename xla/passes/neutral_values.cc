#include "xla/passes/neutral_values.h"

#include <algorithm>
#include <array>
#include <optional>

#include "xla/hlo/combiners.h"
#include "xla/hlo/evaluator.h"
#include "xla/hlo/pattern.h"
#include "xla/passes/queries.h"

namespace kiln {
namespace {

std::optional<Literals> ConstantInitialValues(const Instruction& reduction) {
  Literals initial;
  for (const Value operand : ValueSpan(reduction.operands).last(reduction.shapes.size())) {
    const std::optional<Literal> scalar = SplatOf(operand);
    if (!scalar) return std::nullopt;
    initial.push_back(*scalar);
  }
  return initial;
}

// Whether combining `first` and `second` is known to give `expected`.
bool Gives(const Computation& combiner, Literals first, const Literals& second, const Literals& expected) {
  if (std::ranges::any_of(combiner.instructions, [](const auto& each) { return !each->regions.empty(); })) {
    return false;  // It may never end, on values that the program would not give it.
  }
  first.insert(first.end(), second.begin(), second.end());
  const absl::StatusOr<Literals> combined = Evaluate(combiner, first);
  return combined.ok() && *combined == expected;
}

}  // namespace

bool HasNeutralInitialValues(const Instruction& reduction) {
  const Computation& combiner = *reduction.regions[0];
  const std::optional<Literals> initial = ConstantInitialValues(reduction);
  return initial && std::ranges::all_of(std::array{0, 1}, [&](int number) {
           Literals sample;
           for (const Shape& shape : reduction.shapes) sample.push_back(Literal::Scalar(shape.type, number));
           return Gives(combiner, *initial, sample, sample) && Gives(combiner, sample, *initial, sample);
         });
}

bool MayRepeatInitialValues(const Instruction& reduction) {
  const Computation& combiner = *reduction.regions[0];
  if (IsIdempotent(combiner)) return true;
  const std::optional<Literals> initial = ConstantInitialValues(reduction);
  if (!initial || !Gives(combiner, *initial, *initial, *initial)) return false;
  // Scans and windows repeat them between the terms, which shows if the combiner does not commute.
  return reduction.opcode == Opcode::kReduce || Commutes(combiner) || HasNeutralInitialValues(reduction);
}

}  // namespace kiln
