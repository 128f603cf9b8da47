#include "xla/passes/widen_scatters.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <utility>

#include "xla/hlo/combiners.h"
#include "xla/hlo/rewrite.h"
#include "xla/passes/expand_sort.h"
#include "xla/passes/queries.h"

namespace kiln {
namespace {

using enum Opcode;
using enum ElementType;
using enum Comparison::Direction;

constexpr int64_t kMostWindowsRoundedEach = 8;

// What it costs to sum by window, in elements that could be converted to f32 and back in that time.
constexpr int64_t kFixedCost = 1 << 16, kCostPerWindow = 128, kCostPerUpdate = 4;

Value AddInF32(Builder& builder, Value target, Value indices, Value updates, const Indexing& indexing) {
  const Values operands = {builder.Convert(target, kF32), indices, builder.Convert(updates, kF32)};
  return builder.Convert(builder.Infer(kScatter, operands, indexing, {BinaryRegion(kAdd, kF32)})->result(),
                         target.type());
}

// Addresses an array like `array` by a vector of positions along its first dimension.
Indexing ByRow(Value array) {
  return {.window_dimensions = Sequence(array.shape().rank() - 1, 1),
          .collapsed_dimensions = {0},
          .start_dimensions = {0},
          .index_vector_dimension = 1};
}

Value Gather(Builder& builder, Value array, Value indices, Indexing indexing, Dimensions sizes) {
  indexing.slice_sizes = std::move(sizes);
  return builder.Infer(kGather, {array, indices}, std::move(indexing))->result();
}

Value Reordered(Builder& builder, Value rows, Value order) {
  Dimensions sizes = rows.dimensions();
  sizes[0] = 1;
  return Gather(builder, rows, order, ByRow(rows), std::move(sizes));
}

// A scatter with one row of `starts` and of `updates` for each window, and no batch dimensions.
struct WindowList {
  Indexing indexing;
  Value starts, updates;
};

WindowList ListWindows(Builder& builder, const Instruction& scatter, int64_t count) {
  const auto& indexing = scatter.get<Indexing>();
  const int64_t along = indexing.index_vector_dimension;
  Value indices = builder.Convert(scatter.operands[1], kS64);
  if (along == indices.shape().rank()) indices = builder.Reshape(indices, Joined(indices.dimensions(), {1}));
  Values components = {indices};
  Shape component = indices.shape();
  component.dimensions[along] = 1;
  for (const int64_t batch : indexing.index_batch_dimensions) {
    components.push_back(builder.Iota(component, batch));
  }
  WindowList list{
      {.window_dimensions = Sequence(std::ssize(indexing.window_dimensions), 1),
       .collapsed_dimensions = Joined(indexing.collapsed_dimensions, indexing.operand_batch_dimensions),
       .start_dimensions = Joined(indexing.start_dimensions, indexing.operand_batch_dimensions),
       .index_vector_dimension = 1}};
  std::ranges::sort(list.indexing.collapsed_dimensions);
  const auto as_rows = [&](Value array, const Dimensions& row) {
    const Value moved = builder.Transpose(array, Joined(Complement(array.shape().rank(), row), row));
    return builder.Reshape(moved, Joined({count}, Pick(array.dimensions(), row)));
  };
  list.starts = as_rows(builder.Concatenate(components, along), {along});
  list.updates = as_rows(scatter.operands[2], indexing.window_dimensions);
  return list;
}

// Numbers the places where a window fits. All that are out of bounds get the number with every bit set.
Value PlacesOf(Builder& builder, const WindowList& list, const Shape& target, const Dimensions& extents) {
  const Shape shape{kU64, {list.starts.dimensions()[0]}};
  const Value starts = builder.Convert(list.starts, kU64);  // A negative one is then beyond any array.
  Value place = builder.Splat(shape, 0), fits = builder.Splat(shape.WithType(kPred), 1);
  for (int64_t i = 0; const int64_t axis : list.indexing.start_dimensions) {
    const Value start = builder.Reshape(builder.SliceAlong(starts, 1, i, i + 1), shape.dimensions);
    const Value choices =
        builder.Splat(shape, static_cast<double>(target.dimensions[axis] - extents[axis] + 1));
    place = builder.Binary(kAdd, builder.Binary(kMultiply, place, choices), start);
    fits = builder.Binary(kAnd, fits, builder.Compare(kLt, start, choices));
    ++i;
  }
  return builder.Convert(builder.Select(fits, place, builder.Unary(kNot, builder.Splat(shape, 0))),
                         target.element_count() < std::numeric_limits<uint32_t>::max() ? kU32 : kU64);
}

std::shared_ptr<Computation> Overwrite(ElementType type) {
  auto region = std::make_shared<Computation>();
  region->name = "overwrite";
  Builder builder(region.get());
  builder.Parameter({type});
  region->results = {builder.Parameter({type})};
  return region;
}

// Sorts the windows by their places. The first in each place takes the old values and the updates of all, in
// their order, and is then written back.
Value AddByWindow(Builder& builder, const Instruction& scatter, int64_t count, const Dimensions& extents) {
  const Value target = scatter.operands[0], positions = builder.Iota({kS64, {count}}, 0);
  WindowList list = ListWindows(builder, scatter, count);
  const Value unsorted = PlacesOf(builder, list, target.shape(), extents);
  const Value order = SortByKey(builder, unsorted, {positions})[0];
  const Value places = Reordered(builder, unsorted, order), starts = Reordered(builder, list.starts, order);

  const Value nowhere = builder.Unary(kNot, builder.Splat({places.type()}, 0));
  const Value is_first = builder.Compare(kNe, places, builder.Pad(places, nowhere, {{1}, {-1}, {0}}));
  const Values marks = {builder.Select(is_first, positions, builder.Splat(positions.shape(), 0)),
                        builder.Splat({kS64}, 0)};
  const Value firsts = builder.Infer(kScan, marks, ScanOrder{}, {BinaryRegion(kMaximum, kS64)})->result();
  const Value old = Gather(builder, target, starts, list.indexing, extents);
  const Value sums = AddInF32(builder, old, firsts, Reordered(builder, list.updates, order), ByRow(old));

  const Value written = builder.Select(builder.Broadcast(is_first, starts.dimensions(), {0}), starts,
                                       builder.Splat(starts.shape(), -1));
  list.indexing.unique_indices = true;
  return builder.Infer(kScatter, {target, written, sums}, list.indexing, {Overwrite(target.type())})
      ->result();
}

std::optional<Values> Widen(Builder& builder, Instruction& scatter) {
  if (scatter.opcode != kScatter || !IsNarrowFloat(scatter.shape().type) ||
      BinaryOpcodeOf(*scatter.regions[0]) != kAdd) {
    return std::nullopt;
  }
  const auto& indexing = scatter.get<Indexing>();
  const Shape &target = scatter.shape(), &updates = scatter.operands[2].shape();
  const int64_t count =
      Product(Pick(updates.dimensions, Complement(updates.rank(), indexing.window_dimensions)));
  if (indexing.unique_indices || count <= kMostWindowsRoundedEach) return std::nullopt;

  const Dimensions extents = ScatterWindowOf(scatter);
  const bool may_overlap_in_part = std::ranges::any_of(indexing.start_dimensions, [&](int64_t axis) {
    return extents[axis] != 1 && extents[axis] != target.dimensions[axis];
  });
  const int64_t cost = kFixedCost + kCostPerWindow * count + kCostPerUpdate * updates.element_count();
  if (may_overlap_in_part || target.element_count() < cost) {
    return Values{AddInF32(builder, scatter.operands[0], scatter.operands[1], scatter.operands[2], indexing)};
  }
  return Values{AddByWindow(builder, scatter, count, extents)};
}

}  // namespace

absl::StatusOr<bool> WidenScatters(Module& module) { return Rewrite(module, Widen); }

}  // namespace kiln
