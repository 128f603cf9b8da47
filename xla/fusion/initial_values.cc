#include "xla/fusion/initial_values.h"

#include <memory>

#include "xla/fusion/reductions.h"
#include "xla/hlo/evaluator.h"
#include "xla/passes/map_region.h"
#include "xla/passes/queries.h"

namespace kiln {
namespace {

bool AreRepeatable(ValueSpan initial, const Computation& combiner) {
  if (IsIdempotent(combiner)) return true;
  Literals once;
  for (const Value value : initial) {
    if (value->opcode != Opcode::kConstant) return false;
    once.push_back(value->get<Literal>());
  }
  Literals twice = once;
  twice.insert(twice.end(), once.begin(), once.end());
  const absl::StatusOr<Literals> combined = Evaluate(combiner, twice);
  return combined.ok() && *combined == once;
}

// Extends `combiner` to tuples that end in a flag. One whose flag is clear is absent, and so an identity.
std::shared_ptr<Computation> SkippingAbsent(const Computation& combiner) {
  auto region = std::make_shared<Computation>();
  Builder builder(region.get());
  Values arguments, present;
  for (int side = 0; side < 2; ++side) {
    for (const Value result : combiner.results) arguments.push_back(builder.Parameter(result.shape()));
    present.push_back(builder.Parameter({ElementType::kPred, {}}));
  }
  const Values combined = builder.Inline(combiner, arguments);
  for (size_t i = 0; i < combined.size(); ++i) {
    const Value with_second = builder.Select(present[0], combined[i], arguments[combined.size() + i]);
    region->results.push_back(builder.Select(present[1], with_second, arguments[i]));
  }
  region->results.push_back(builder.Binary(Opcode::kOr, present[0], present[1]));
  return region;
}

}  // namespace

std::optional<Values> CombineInitialValuesOnce(Builder& builder, const Instruction& reduction) {
  const Computation& combiner = *reduction.regions[0];
  const size_t count = reduction.shapes.size();
  const ValueSpan initial = ValueSpan(reduction.operands).last(count);
  if (reduction.opcode == Opcode::kReduce && IsUnrolledReduction(reduction)) return std::nullopt;
  if (AreRepeatable(initial, combiner)) return std::nullopt;

  Values operands = reduction.operands;
  operands.insert(operands.begin() + count,
                  builder.Splat(operands[0].shape().WithType(ElementType::kPred), 1));
  operands.push_back(builder.Splat({ElementType::kPred, {}}, 0));
  const std::shared_ptr<Computation> skipping = SkippingAbsent(combiner);
  const Values totals =
      builder.Infer(reduction.opcode, operands, reduction.attributes, {skipping})->results();

  Values arguments;
  for (const Value value : initial)
    arguments.push_back(builder.Broadcast(value, reduction.shape().dimensions));
  arguments.push_back(builder.Splat(totals.back().shape(), 1));
  arguments.insert(arguments.end(), totals.begin(), totals.end());
  Values results = MapRegion(builder, *skipping, arguments);
  results.pop_back();
  return results;
}

}  // namespace kiln
