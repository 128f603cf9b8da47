#include "xla/testing/pass_testing.h"

#include <limits>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "xla/base/status.h"
#include "xla/hlo/equivalence.h"
#include "xla/hlo/pattern.h"
#include "xla/hlo/testing.h"
#include "xla/hlo/verifier.h"
#include "xla/testing/differential.h"
#include "xla/testing/random.h"

namespace kiln {
namespace {

std::string FormulaOf(ValueSpan values) {
  return absl::StrJoin(values, ", ", [](std::string* text, Value value) {
    const Value source = value->opcode == Opcode::kBroadcast ? value->operands[0] : value;
    if (source->opcode == Opcode::kConstant && source.shape().rank() == 0 && !IsComplex(source.type())) {
      return absl::StrAppend(text, source->get<Literal>().GetDouble(0));
    }
    if (value->opcode == Opcode::kParameter) return absl::StrAppend(text, "p", value->get<Axis>().value);
    absl::StrAppend(text, value->opcode);
    if (!value->operands.empty()) absl::StrAppend(text, "(", FormulaOf(value->operands), ")");
    for (const auto& region : value->regions) absl::StrAppend(text, "{", Formula(*region), "}");
    if (value->shapes.size() > 1) absl::StrAppend(text, ".", value.index);
  });
}

Literal SpecialValues(const Shape& shape, Random& random) {
  using Limits = std::numeric_limits<float>;
  const auto special = [&] {
    const double magnitude = random.Among<double>(
        {0, 0, 0.5, 1, 2, 3, Limits::min(), Limits::max(), Limits::infinity(), Limits::quiet_NaN()});
    return random.OneIn(3) ? -magnitude : magnitude;
  };
  Literal array(shape);
  for (int64_t position = 0; shape.byte_size() > 0 && position < shape.element_count(); ++position) {
    array.SetComplex(position, std::complex<double>{special(), special()});
  }
  return array;
}

}  // namespace

std::string Formula(const Computation& computation) { return FormulaOf(computation.results); }

std::string FormulaAfter(absl::StatusOr<bool> (*pass)(Module&), std::string_view text) {
  constexpr int kTrials = 200;
  TestProgram original = {ParseOrDie(text)};
  Module module = ParseOrDie(text);
  const absl::StatusOr<bool> changed = pass(module);
  if (const absl::Status status = changed.ok() ? Verify(module) : changed.status(); !status.ok()) {
    return status.ToString();
  }
  if (!*changed && !Equivalent(*module.entry, *original.module.entry)) {
    return "the pass did not report its change";
  }

  Random random(0);
  for (int trial = 0; trial < kTrials; ++trial) {
    original.arguments.clear();
    for (const Shape& shape : module.entry->ParameterShapes()) {
      original.arguments.push_back(SpecialValues(shape, random));
    }
    if (absl::IsUnimplemented(Evaluate(*original.module.entry, original.arguments).status())) break;
    const auto run = [&](Module&, LiteralSpan arguments) { return Evaluate(*module.entry, arguments); };
    if (const auto difference = FindDifference(original, run)) {
      return absl::StrCat(Formula(*module.entry), ": ", *difference);
    }
  }
  return Formula(*module.entry);
}

}  // namespace kiln
