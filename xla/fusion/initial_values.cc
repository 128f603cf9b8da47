#include "xla/fusion/initial_values.h"

#include <algorithm>
#include <memory>

#include "xla/fusion/reductions.h"
#include "xla/passes/counted_loop.h"
#include "xla/passes/map_region.h"
#include "xla/passes/neutral_values.h"
#include "xla/passes/queries.h"

namespace kiln {
namespace {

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

// Combines `totals` with those of `elements` that are present. Only `elements` ends in the flags.
Values CombinePresent(Builder& builder, const Computation& skipping, Values totals, ValueSpan elements) {
  totals.push_back(builder.Splat(elements.back().shape(), 1));
  totals.insert(totals.end(), elements.begin(), elements.end());
  totals = MapRegion(builder, skipping, totals);
  totals.pop_back();
  return totals;
}

// Each window's element number `trip`, from arrays that are already padded.
Values ReadWindows(Builder& builder, ValueSpan arrays, const Window& window, const Dimensions& counts,
                   Value trip) {
  const auto scaled = [&](Opcode opcode, Value value, int64_t constant) {
    return builder.Binary(opcode, value, builder.Splat(value.shape(), static_cast<double>(constant)));
  };
  trip = builder.Convert(trip, ElementType::kS64);
  Values starts(counts.size());
  SliceBounds bounds{Dimensions(counts.size(), 0), counts, counts};
  for (int64_t i = std::ssize(counts) - 1; i >= 0; --i) {
    const WindowDimension& dimension = window.dimensions[i];
    const Value offset = scaled(Opcode::kRemainder, trip, dimension.size);
    starts[i] = scaled(Opcode::kMultiply, offset, dimension.window_dilation);
    trip = scaled(Opcode::kDivide, trip, dimension.size);
    bounds.limits[i] = (counts[i] - 1) * dimension.stride + 1;
    bounds.strides[i] = dimension.stride;
  }
  Values elements;
  for (const Value array : arrays) {
    elements.push_back(builder.Slice(builder.DynamicSlice(array, starts, bounds.limits), bounds));
  }
  return elements;
}

// All windows advance together, one element a trip. That keeps XLA's order, on which users' combiners rely.
Values FoldWindows(Builder& builder, const Instruction& reduction, const Computation& skipping, Values state,
                   ValueSpan arrays) {
  const auto& window = reduction.get<Window>();
  Padding padding;
  for (const WindowDimension& dimension : window.dimensions) {
    padding.low.push_back(dimension.padding_low);
    padding.high.push_back(dimension.padding_high);
    padding.interior.push_back(dimension.base_dilation - 1);
  }
  const size_t count = state.size();
  for (const Value array : arrays) {
    state.push_back(builder.Pad(array, builder.Splat({array.type(), {}}, 0), padding));
  }
  const auto step = [&](Builder& body, Value trip, Values next) {
    const Values elements =
        ReadWindows(body, ValueSpan(next).subspan(count), window, reduction.shape().dimensions, trip);
    std::ranges::copy(CombinePresent(body, skipping, {next.begin(), next.begin() + count}, elements),
                      next.begin());
    return next;
  };
  state = CountedLoop(builder, Product(CombinedExtents(reduction)), state, step);
  state.resize(count);
  return state;
}

}  // namespace

std::optional<Values> CombineInitialValuesOnce(Builder& builder, const Instruction& reduction) {
  const Computation& combiner = *reduction.regions[0];
  const size_t count = reduction.shapes.size();
  const ValueSpan initial = ValueSpan(reduction.operands).last(count);
  if (reduction.opcode == Opcode::kReduce && IsUnrolledReduction(reduction)) return std::nullopt;
  if (OperationCount(combiner) > kMaxCombinerOperations || MayRepeatInitialValues(reduction)) {
    return std::nullopt;
  }

  const std::shared_ptr<Computation> skipping = SkippingAbsent(combiner);
  Values totals, operands(reduction.operands.begin(), reduction.operands.begin() + count);
  for (const Value value : initial) totals.push_back(builder.Broadcast(value, reduction.shape().dimensions));
  operands.push_back(builder.Splat(operands[0].shape().WithType(ElementType::kPred), 1));
  if (reduction.opcode == Opcode::kReduceWindow) {
    return FoldWindows(builder, reduction, *skipping, totals, operands);
  }

  operands.insert(operands.end(), initial.begin(), initial.end());
  operands.push_back(builder.Splat({ElementType::kPred, {}}, 0));
  return CombinePresent(
      builder, *skipping, totals,
      builder.Infer(reduction.opcode, operands, reduction.attributes, {skipping})->results());
}

}  // namespace kiln
