// Gathers and scatters.
#include <algorithm>

#include "xla/testing/generator.h"

namespace kiln {
namespace {

using enum Opcode;

// The sizes with `inserted` put at `axes` of the result, and `others` in the remaining places.
Dimensions Interleaved(const Dimensions& axes, const Dimensions& inserted, const Dimensions& others) {
  const Dimensions places = Joined(axes, Complement(inserted.size() + others.size(), axes));
  return Pick(Joined(inserted, others), InversePermutation(places));
}

Dimensions Take(Random& random, int64_t count, int64_t among) {
  Dimensions taken = random.Permutation(among);
  taken.resize(count);
  return taken;
}

}  // namespace

Value Generator::GatherOrScatter(Value x) {
  const Dimensions& sizes = x.dimensions();
  Indexing indexing;
  Dimensions slice = WindowWithin(sizes);
  for (int64_t axis : random_.Permutation(sizes.size())) {
    if (random_.OneIn(6)) {
      indexing.operand_batch_dimensions.push_back(axis);
    } else if (indexing.start_dimensions.empty() ? !random_.OneIn(8) : random_.OneIn(3)) {
      indexing.start_dimensions.push_back(axis);
      if (!random_.OneIn(3)) indexing.collapsed_dimensions.push_back(axis);
    }
  }
  std::ranges::sort(indexing.operand_batch_dimensions);
  std::ranges::sort(indexing.collapsed_dimensions);
  const Dimensions dropped = Joined(indexing.collapsed_dimensions, indexing.operand_batch_dimensions);
  for (int64_t axis : dropped) slice[axis] = 1;
  const Dimensions window = Pick(slice, Complement(sizes.size(), dropped));

  const Dimensions batch = Pick(sizes, indexing.operand_batch_dimensions);
  const int64_t room = elements_ / std::max<int64_t>(Product(window) * Product(batch), 1);
  const Dimensions others = random_.Sizes(random_.Among({0, 0, 1, 1, 1, 2}), room);
  indexing.index_batch_dimensions = Take(random_, batch.size(), batch.size() + others.size());
  const Dimensions windows = Interleaved(indexing.index_batch_dimensions, batch, others);
  Shape indices = {random_.IndexType(), windows};
  indexing.index_vector_dimension = random_.OneIn(3) ? random_.Between(0, windows.size()) : windows.size();
  if (indexing.start_dimensions.size() != 1 || indexing.index_vector_dimension < windows.size() ||
      random_.OneIn(2)) {
    indices.dimensions.insert(indices.dimensions.begin() + indexing.index_vector_dimension,
                              indexing.start_dimensions.size());
    for (int64_t& axis : indexing.index_batch_dimensions) axis += axis >= indexing.index_vector_dimension;
  }
  indexing.window_dimensions = Take(random_, window.size(), window.size() + windows.size());
  std::ranges::sort(indexing.window_dimensions);
  const Value starts =
      Indices(indices, indexing.start_dimensions.empty()
                           ? 0
                           : sizes[indexing.start_dimensions[0]] - slice[indexing.start_dimensions[0]]);
  if (random_.OneIn(2)) {
    indexing.slice_sizes = slice;
    return Keep(builder_.Infer(kGather, {x, starts}, indexing)->result(), BoundOf(x));
  }

  const Value updates = Like({x.type(), Interleaved(indexing.window_dimensions, window, windows)});
  // The last update wins, but which is the last is open where windows overlap in part.
  const bool windows_align = Product(Pick(slice, indexing.start_dimensions)) == 1 || Product(windows) == 1;
  return Scatter(x, starts, updates, indexing, Product(windows), windows_align);
}

// Scatters rows into a few bins as a segment sum does, into a large table as the gradient of an embedding
// does, or into rows of their own.
Value Generator::Histogram(Value x) {
  const bool is_table = random_.OneIn(4);
  if (is_table) {
    x = Like({random_.Among({x.type(), ElementType::kBF16, ElementType::kF16}),
              {random_.Size(30), random_.Size(40)}});
  } else if (random_.OneIn(2)) {
    const int64_t width = random_.Among({1, 1, 3, 16}),
                  count = std::max<int64_t>(elements_ / width / 12, 1) * 12;
    x = Fresh({x.type(), width == 1 ? Dimensions{count} : Dimensions{count, width}});
  }
  const int64_t count = x.dimensions()[0];
  Indexing indexing = {.window_dimensions = Sequence(x.shape().rank() - 1, 1),
                       .collapsed_dimensions = {0},
                       .start_dimensions = {0},
                       .index_vector_dimension = 1,
                       .unique_indices = random_.OneIn(4)};
  const Shape indices = {ElementType::kS32, {count}};
  Shape bins = x.shape();
  bins.dimensions[0] = random_.Size(is_table                  ? elements_ / x.dimensions()[1]
                                    : indexing.unique_indices ? count + 2
                                                              : count / 20 + 3);
  Value starts;
  if (indexing.unique_indices) {
    indexing.indices_are_sorted = random_.OneIn(2);
    starts = builder_.Iota(indices, 0);
    starts =
        indexing.indices_are_sorted ? builder_.Binary(kAdd, starts, starts) : builder_.Reverse(starts, {0});
  } else {
    starts = Indices(indices, is_table && random_.OneIn(2) ? 4 : bins.dimensions[0] - 1);
  }
  return Scatter(Like(bins), starts, x, indexing, indexing.unique_indices ? 1 : count,
                 /*may_overwrite=*/true);
}

// At most `windows` updates reach one element.
Value Generator::Scatter(Value x, Value starts, Value updates, const Indexing& indexing, int64_t windows,
                         bool may_overwrite) {
  Values arrays = {x}, all_updates = {updates};
  if (random_.OneIn(10)) {
    arrays.push_back(Like(x.shape().WithType(random_.Type())));
    all_updates.push_back(Like(updates.shape().WithType(arrays[1].type())));
  }
  std::vector<Opcode> combiners;
  for (size_t i = 0; i < arrays.size(); ++i) {
    const ElementType type = arrays[i].type();
    Opcode& combiner = combiners.emplace_back(Combiner(type));
    if (!IsFloat(ComponentType(type)) || combiner == kMaximum || combiner == kMinimum) continue;
    const double bound = combiner == kAdd ? LargestExactNumber(type) / (windows + 1) : 1;
    if (bound >= 1) arrays[i] = Bounded(arrays[i], bound), all_updates[i] = Bounded(all_updates[i], bound);
    if (bound < 1) combiner = kMaximum;
  }
  const std::shared_ptr<Computation> region = CombinerRegion(combiners, arrays);
  if (may_overwrite && random_.OneIn(3)) {
    for (size_t i = 0; i < arrays.size(); ++i)
      region->results[i] = region->parameters[arrays.size() + i]->result();
  }
  Values operands = arrays;
  operands.push_back(starts);
  operands.insert(operands.end(), all_updates.begin(), all_updates.end());
  Instruction* scatter = builder_.Infer(kScatter, operands, indexing, {region});
  for (const Value result : scatter->results()) {
    const int64_t terms = combiners[result.index] == kAdd ? windows + 1 : 1;
    Keep(result, terms * std::max(BoundOf(arrays[result.index]), BoundOf(all_updates[result.index])));
  }
  return scatter->result();
}

}  // namespace kiln
