// Dynamic slices and updates, gathers and scatters. The first three clamp their starts, while a scatter drops
// a window that does not fit.
#include <algorithm>

#include "xla/hlo/evaluator.h"
#include "xla/hlo/pattern.h"
#include "xla/passes/map_region.h"
#include "xla/passes/queries.h"
#include "xla/passes/simplify_rules.h"

namespace kiln::simplify {
namespace {

using enum Opcode;

// Of a dynamic slice or update.
const Dimensions& WindowOf(const Instruction& instruction) {
  return instruction.opcode == kDynamicSlice ? instruction.shape().dimensions
                                             : instruction.operands[1].dimensions();
}
ValueSpan StartsOf(const Instruction& instruction) {
  return ValueSpan(instruction.operands).last(instruction.shape().rank());
}
bool HaveSameWindow(const Instruction& a, const Instruction& b) {
  return WindowOf(a) == WindowOf(b) && StartsOf(a) == StartsOf(b);
}

Value SimplifyDynamicSlice(Builder& builder, const Instruction& slice) {
  const Value x = slice.operands[0];
  const Dimensions& sizes = slice.shape().dimensions;
  if (Value filler = FillerOf(x)) return builder.Broadcast(filler, sizes);
  if (x->opcode == kDynamicUpdateSlice && HaveSameWindow(slice, *x.instruction)) return x->operands[1];
  const std::optional<Dimensions> starts = ConstantStarts(slice);
  if (!starts) return {};
  SliceBounds bounds = {*starts, *starts, Dimensions(sizes.size(), 1)};
  for (size_t axis = 0; axis < sizes.size(); ++axis) bounds.limits[axis] += sizes[axis];
  return builder.Slice(x, std::move(bounds));
}

// Other updates at constant starts stay as they are, since they can be done in place.
Value SimplifyDynamicUpdateSlice(Builder& builder, const Instruction& instruction) {
  const Value x = instruction.operands[0], update = instruction.operands[1];
  if (update.shape() == x.shape()) return update;
  if (update->opcode == kDynamicSlice && update->operands[0] == x &&
      HaveSameWindow(instruction, *update.instruction)) {
    return x;
  }
  const Value filler = FillerOf(x);
  const std::optional<Dimensions> starts = filler ? ConstantStarts(instruction) : std::nullopt;
  if (!starts) return {};
  Padding padding = {*starts, x.dimensions(), Dimensions(starts->size(), 0)};
  for (size_t axis = 0; axis < starts->size(); ++axis) {
    padding.high[axis] -= padding.low[axis] + update.dimensions()[axis];
  }
  return builder.Pad(update, filler, std::move(padding));
}

bool HasOneWindow(const Indexing& indexing, Value indices) {
  return indices.shape().element_count() == std::ssize(indexing.start_dimensions);
}

// One start for each of the operand's `rank` dimensions.
Values StartsOfWindow(Builder& builder, const Indexing& indexing, Value indices, int64_t rank) {
  const Value vector = builder.Reshape(indices, {indices.shape().element_count()});
  Values starts(rank, builder.Splat({indices.type()}, 0));
  for (int64_t i = 0; i < indexing.start_dimensions.size(); ++i) {
    starts[indexing.start_dimensions[i]] = builder.Reshape(builder.SliceAlong(vector, 0, i, i + 1), {});
  }
  return starts;
}

Value SimplifyGather(Builder& builder, const Instruction& gather) {
  const Indexing& indexing = gather.get<Indexing>();
  const Value x = gather.operands[0], indices = gather.operands[1];
  const Dimensions& sizes = gather.shape().dimensions;
  if (Value filler = FillerOf(x)) return builder.Broadcast(filler, sizes);
  if (!HasOneWindow(indexing, indices) || Product(indexing.slice_sizes) == 0) return {};
  const Values starts = StartsOfWindow(builder, indexing, indices, x.shape().rank());
  return builder.Reshape(builder.DynamicSlice(x, starts, indexing.slice_sizes), sizes);
}

// As a u64, a negative start is beyond any array.
Value StartsAreInBounds(Builder& builder, ValueSpan starts, const Dimensions& window,
                        const Dimensions& sizes) {
  Value in_bounds = builder.Splat({ElementType::kPred}, 1);
  for (size_t axis = 0; axis < starts.size(); ++axis) {
    const Value start = builder.Convert(starts[axis], ElementType::kU64);
    const Value last = builder.Splat(start.shape(), sizes[axis] - window[axis]);
    in_bounds = builder.Binary(kAnd, in_bounds, builder.Compare(Comparison::Direction::kLe, start, last));
  }
  return in_bounds;
}

std::optional<Values> SimplifyScatter(Builder& builder, const Instruction& scatter) {
  const Indexing& indexing = scatter.get<Indexing>();
  const size_t count = scatter.shapes.size();
  const ValueSpan arrays = ValueSpan(scatter.operands).first(count),
                  updates = ValueSpan(scatter.operands).last(count);
  const Value indices = scatter.operands[count];
  if (!HasOneWindow(indexing, indices) || !IsElementwiseRegion(*scatter.regions[0])) return std::nullopt;

  const Dimensions& sizes = scatter.shape().dimensions;
  const Dimensions window = ScatterWindowOf(scatter);
  const Values starts = StartsOfWindow(builder, indexing, indices, sizes.size());

  Values old_then_new;
  for (Value array : arrays) old_then_new.push_back(builder.DynamicSlice(array, starts, window));
  for (Value update : updates) old_then_new.push_back(builder.Reshape(update, window));
  Values results = MapRegion(builder, *scatter.regions[0], old_then_new);
  const Value in_bounds = builder.Broadcast(StartsAreInBounds(builder, starts, window, sizes), window);
  for (size_t i = 0; i < count; ++i) {
    results[i] =
        builder.DynamicUpdateSlice(arrays[i], builder.Select(in_bounds, results[i], old_then_new[i]), starts);
  }
  return results;
}

}  // namespace

std::optional<Dimensions> ConstantStarts(const Instruction& instruction) {
  const Dimensions &sizes = instruction.operands[0].dimensions(), &window = WindowOf(instruction);
  Dimensions starts(sizes.size(), 0);
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (window[axis] == sizes[axis]) continue;
    const std::optional<Literal> start = SplatOf(StartsOf(instruction)[axis]);
    if (!start) return std::nullopt;
    starts[axis] = std::clamp<int64_t>(ReadIndex(*start, 0), 0, sizes[axis] - window[axis]);
  }
  return starts;
}

std::optional<Values> SimplifyIndexing(Builder& builder, const Instruction& instruction) {
  switch (instruction.opcode) {
    case kDynamicSlice: return AsResults(SimplifyDynamicSlice(builder, instruction));
    case kDynamicUpdateSlice: return AsResults(SimplifyDynamicUpdateSlice(builder, instruction));
    case kGather: return AsResults(SimplifyGather(builder, instruction));
    default: return SimplifyScatter(builder, instruction);
  }
}

}  // namespace kiln::simplify
