#include <algorithm>

#include "xla/testing/generator.h"

namespace kiln {
namespace {

using enum Opcode;

// Merges two dimensions, splits one, or adds one of size one.
Dimensions Regrouped(Random& random, Dimensions sizes) {
  const int64_t rank = sizes.size(), axis = random.Between(0, rank);
  if (axis + 1 < rank && (rank > 4 || random.OneIn(2))) {
    sizes[axis + 1] *= sizes[axis];
    sizes.erase(sizes.begin() + axis);
    return sizes;
  }
  int64_t factor = axis < rank && !random.OneIn(3) ? random.Between(2, 16) : 1;
  while (factor > 1 && sizes[axis] % factor != 0) --factor;
  if (axis < rank) sizes[axis] /= factor;
  sizes.insert(sizes.begin() + axis, factor);
  return sizes;
}

Dimensions WindowWithin(Random& random, Dimensions sizes) {
  for (int64_t& size : sizes) {
    if (size > 0 && !random.OneIn(3)) {
      size = random.OneIn(2) ? 1 : random.Between(random.OneIn(40) ? 0 : 1, size);
    }
  }
  return sizes;
}

ElementType IndexType(Random& random) {
  using enum ElementType;
  return random.OneIn(3) ? random.Among({kS8, kS16, kS64, kU8, kU16, kU32, kU64}) : kS32;
}

Padding NoPadding(int64_t rank) { return {Dimensions(rank, 0), Dimensions(rank, 0), Dimensions(rank, 0)}; }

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

Value Generator::Rearrangement(Value x) {
  const int64_t rank = x.shape().rank();
  switch (random_.Below(8)) {
    case 0:
    case 1: return Keep(builder_.Transpose(x, random_.Permutation(rank)), BoundOf(x));
    case 2: return Keep(builder_.Reverse(x, random_.Subset(rank)), BoundOf(x));
    case 3:
    case 4: {
      const int64_t room = most_elements_ / std::max<int64_t>(x.shape().element_count(), 1);
      const Dimensions added = random_.Sizes(rank < 4 ? random_.Between(1, 2) : 0, room);
      Dimensions axes = Take(random_, rank, rank + added.size()), kept = x.dimensions();
      if (!random_.OneIn(4)) std::ranges::sort(axes);
      if (room > 1) std::ranges::replace(kept, 1, random_.Between(1, 2));
      return Keep(builder_.Broadcast(x, Interleaved(axes, kept, added), axes), BoundOf(x));
    }
    default: {
      const Dimensions sizes = Regrouped(random_, x.dimensions());
      return Keep(builder_.Reshape(x, random_.OneIn(2) ? sizes : Regrouped(random_, sizes)), BoundOf(x));
    }
  }
}

Values Generator::Starts(const Dimensions& sizes) {
  const ElementType type = IndexType(random_);
  Values starts;
  for (int64_t size : sizes) starts.push_back(Indices({type}, size));
  return starts;
}

Value Generator::Slice(Value x) {
  const Dimensions window = WindowWithin(random_, x.dimensions());
  if (random_.OneIn(3)) return Keep(builder_.DynamicSlice(x, Starts(x.dimensions()), window), BoundOf(x));
  SliceBounds bounds;
  for (size_t axis = 0; axis < window.size(); ++axis) {
    bounds.starts.push_back(random_.Between(0, x.dimensions()[axis] - window[axis]));
    bounds.limits.push_back(bounds.starts[axis] + window[axis]);
    bounds.strides.push_back(random_.OneIn(4) ? random_.Between(2, 3) : 1);
  }
  return Keep(builder_.Slice(x, bounds), BoundOf(x));
}

Value Generator::Join(Value x) {
  const int64_t rank = x.shape().rank(), axis = random_.Below(rank), size = x.dimensions()[axis];
  Padding padding = NoPadding(rank);
  if (random_.OneIn(3)) {
    for (int64_t padded : random_.Subset(rank)) {
      const int64_t cut = std::min<int64_t>(x.dimensions()[padded] / 2, 2);
      padding.low[padded] = random_.Between(-cut, 3);
      padding.high[padded] = random_.Between(-cut, 3);
      padding.interior[padded] = random_.OneIn(4) ? random_.Between(1, 2) : 0;
    }
    const Value filler = Like({x.type()});
    return Keep(builder_.Pad(x, filler, padding), std::max(BoundOf(x), BoundOf(filler)));
  }

  Values pieces = {x};
  if (random_.OneIn(3)) {  // A roll, or a split that is put back together.
    const int64_t split = random_.Between(0, size);
    pieces = {builder_.SliceAlong(x, axis, 0, split), builder_.SliceAlong(x, axis, split, size)};
  }
  double bound = BoundOf(x);
  for (int count = random_.Below(2) + (pieces.size() == 1); count > 0; --count) {
    Shape shape = x.shape();
    shape.dimensions[axis] = random_.Between(random_.OneIn(10) ? 0 : 1, size);
    bound = std::max(bound, BoundOf(pieces.emplace_back(Like(shape))));
  }
  if (random_.OneIn(2)) std::ranges::reverse(pieces);
  if (!random_.OneIn(4)) return Keep(builder_.Concatenate(pieces, axis), bound);

  // As a sum of padded pieces, which at times overlap or leave gaps.
  int64_t total = 1, start = 0;
  for (Value piece : pieces) total += piece.dimensions()[axis];
  Value sum;
  for (Value piece : pieces) {
    padding.low[axis] = std::max<int64_t>(start + (random_.OneIn(4) ? random_.Between(-1, 1) : 0), 0);
    padding.high[axis] = total - padding.low[axis] - piece.dimensions()[axis];
    start += piece.dimensions()[axis];
    const Value padded = builder_.Pad(piece, builder_.Splat({x.type()}, 0), padding);
    sum = sum ? builder_.Binary(kAdd, sum, padded) : padded;
  }
  return Keep(sum, 4 * bound);
}

Value Generator::Update(Value x) {
  const Dimensions window = WindowWithin(random_, x.dimensions());
  const Values starts = Starts(x.dimensions());
  Value update;
  if (random_.OneIn(2)) {
    update = Like({x.type(), window});
  } else {  // Reading what is overwritten is the danger in updating in place.
    update = Keep(builder_.DynamicSlice(x, random_.OneIn(2) ? starts : Starts(x.dimensions()), window),
                  BoundOf(x));
    if (random_.OneIn(3)) update = Keep(builder_.Reverse(update, random_.Subset(window.size())), BoundOf(x));
    if (const Value changed = random_.OneIn(2) ? Binary(update) : update; changed.type() == x.type()) {
      update = changed;
    }
  }
  return Keep(builder_.DynamicUpdateSlice(x, update, starts), std::max(BoundOf(x), BoundOf(update)));
}

Value Generator::GatherOrScatter(Value x) {
  const Dimensions& sizes = x.dimensions();
  Indexing indexing;
  Dimensions slice = WindowWithin(random_, sizes);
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
  const int64_t room = most_elements_ / std::max<int64_t>(Product(window) * Product(batch), 1);
  const Dimensions others = random_.Sizes(random_.Below(3), room);
  indexing.index_batch_dimensions = Take(random_, batch.size(), batch.size() + others.size());
  const Dimensions windows = Interleaved(indexing.index_batch_dimensions, batch, others);
  Shape indices = {IndexType(random_), windows};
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

  Value updates = Like({x.type(), Interleaved(indexing.window_dimensions, window, windows)});
  Opcode opcode = Combiner(x.type());
  int64_t terms = 1;
  if (opcode == kAdd && IsFloat(ComponentType(x.type()))) {
    terms = Product(windows) + 1;
    const double bound = LargestExactNumber(x.type()) / terms;
    if (bound >= 1) x = Bounded(x, bound), updates = Bounded(updates, bound);
    if (bound < 1) opcode = kMaximum;
  }
  const std::shared_ptr<Computation> combiner = BinaryRegion(opcode, x.type());
  // The last update wins, but which is the last is open where windows overlap in part.
  const bool windows_align = Product(Pick(slice, indexing.start_dimensions)) == 1 || Product(windows) == 1;
  if (windows_align && random_.OneIn(2)) combiner->results = {combiner->parameters[1]->result()};
  return Keep(builder_.Infer(kScatter, {x, starts, updates}, indexing, {combiner})->result(),
              terms * std::max(BoundOf(x), BoundOf(updates)));
}

}  // namespace kiln
