// Operations that move elements by a fixed pattern.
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

Padding NoPadding(int64_t rank) { return {Dimensions(rank, 0), Dimensions(rank, 0), Dimensions(rank, 0)}; }

}  // namespace

Value Generator::Rearrangement(Value x) {
  const int64_t rank = x.shape().rank();
  switch (random_.Below(8)) {
    case 0:
    case 1:
      for (int count = random_.OneIn(4) ? 2 : 1; count > 0; --count) {
        x = Keep(builder_.Transpose(x, random_.Permutation(rank)), BoundOf(x));
      }
      return x;
    case 2:
      for (int count = random_.OneIn(3) ? 2 : 1; count > 0; --count) {
        x = Keep(builder_.Reverse(x, random_.Subset(rank)), BoundOf(x));
      }
      return x;
    case 3:
    case 4: {
      const int64_t room = elements_ / std::max<int64_t>(x.shape().element_count(), 1);
      Dimensions kept = x.dimensions();
      if (room > 1) std::ranges::replace(kept, 1, random_.Between(1, 2));
      const Dimensions sizes = Joined(kept, random_.Sizes(rank < 4 ? random_.Between(1, 2) : 0, room));
      Dimensions places = random_.Permutation(sizes.size());
      if (!random_.OneIn(4)) std::sort(places.begin(), places.begin() + rank);
      return Keep(
          builder_.Broadcast(x, Pick(sizes, InversePermutation(places)), Pick(places, Sequence(rank))),
          BoundOf(x));
    }
    default: {
      const Dimensions sizes = Regrouped(random_, x.dimensions());
      return Keep(builder_.Reshape(x, random_.OneIn(2) ? sizes : Regrouped(random_, sizes)), BoundOf(x));
    }
  }
}

Dimensions Generator::WindowWithin(Dimensions sizes) {
  for (int64_t& size : sizes) {
    if (size > 0 && !random_.OneIn(3))
      size = random_.OneIn(60) ? 0 : random_.OneIn(3) ? 1 : random_.Size(size);
  }
  return sizes;
}

Values Generator::Starts(const Dimensions& sizes, const Dimensions& window) {
  const ElementType type = random_.IndexType();
  Values starts;
  for (size_t axis = 0; axis < sizes.size(); ++axis)
    starts.push_back(Indices({type}, sizes[axis] - window[axis]));
  return starts;
}

Value Generator::Slice(Value x) {
  const Dimensions window = WindowWithin(x.dimensions());
  if (random_.OneIn(4))
    return Keep(builder_.DynamicSlice(x, Starts(x.dimensions(), window), window), BoundOf(x));
  SliceBounds bounds;
  for (size_t axis = 0; axis < window.size(); ++axis) {
    bounds.starts.push_back(random_.Between(0, x.dimensions()[axis] - window[axis]));
    bounds.limits.push_back(bounds.starts[axis] + window[axis]);
    bounds.strides.push_back(random_.OneIn(3) ? random_.Between(2, 3) : 1);
  }
  const Value slice = Keep(builder_.Slice(x, bounds), BoundOf(x));
  return random_.OneIn(3) ? Slice(slice) : slice;
}

Value Generator::Pad(Value x, Value filler) {
  Padding padding = NoPadding(x.shape().rank());
  for (int64_t padded : random_.Subset(x.shape().rank())) {
    const int64_t cut = random_.OneIn(2) ? 0 : std::min<int64_t>(x.dimensions()[padded] / 2, 2);
    padding.low[padded] = random_.Between(-cut, 3);
    padding.high[padded] = random_.Between(-cut, 3);
    padding.interior[padded] = random_.OneIn(5) ? random_.Between(1, 2) : 0;
  }
  x = Keep(builder_.Pad(x, filler, padding), std::max(BoundOf(x), BoundOf(filler)));
  return random_.OneIn(4) ? Pad(x, filler) : x;
}

Value Generator::Join(Value x) {
  if (random_.OneIn(3)) return Pad(x, Like({x.type()}));
  const int64_t rank = x.shape().rank(), axis = random_.Below(rank), size = x.dimensions()[axis];
  Values pieces = {x};
  if (random_.OneIn(3)) {  // A split that is put back together, or nearly.
    const int64_t split = random_.Between(0, size), gap = split < size && random_.OneIn(4);
    pieces = {builder_.SliceAlong(x, axis, 0, split), builder_.SliceAlong(x, axis, split + gap, size)};
  }
  double bound = BoundOf(x);
  const int more = random_.OneIn(12) ? random_.Between(3, 12) : random_.Below(2) + (pieces.size() == 1);
  for (int count = 0; count < more; ++count) {
    Shape shape = x.shape();
    shape.dimensions[axis] = random_.OneIn(10) ? 0 : random_.Size(size / more);
    bound = std::max(bound, BoundOf(pieces.emplace_back(Like(shape))));
  }
  if (random_.OneIn(2)) std::ranges::reverse(pieces);
  if (!random_.OneIn(4)) return Keep(builder_.Concatenate(pieces, axis), bound);

  // As a sum of padded pieces, which at times overlap or leave gaps.
  Padding padding = NoPadding(rank);
  int64_t total = 1, start = 0;
  for (Value piece : pieces) total += piece.dimensions()[axis];
  Value sum;
  for (Value piece : pieces) {
    padding.low[axis] = std::max<int64_t>(start + (random_.OneIn(4) ? random_.Between(-1, 1) : 0), 0);
    padding.high[axis] = total - padding.low[axis] - piece.dimensions()[axis];
    start += piece.dimensions()[axis];
    const Value padded = builder_.Pad(piece, Number({x.type()}, 0), padding);
    sum = sum ? Combine(kAdd, sum, Keep(padded, bound)) : Keep(padded, bound);
  }
  return sum;
}

Value Generator::Roll(Value x) {
  const int64_t axis = random_.Below(x.shape().rank()), size = x.dimensions()[axis];
  const int64_t split = random_.Among({int64_t{1}, size - 1, random_.Between(0, size)});
  const Values pieces = {builder_.SliceAlong(x, axis, split, size), builder_.SliceAlong(x, axis, 0, split)};
  return Keep(builder_.Concatenate(pieces, axis), BoundOf(x));
}

// Combines each element with neighbours: around the ends, out into padding, or only in the interior.
Value Generator::Stencil(Value x) {
  const auto combine = [&](Value total, Value neighbours) {
    return Combine(random_.Among({kAdd, kAdd, kSubtract, kMaximum}), total, neighbours);
  };
  if (random_.OneIn(4)) return combine(combine(x, Roll(x)), Roll(x));
  const int64_t rank = x.shape().rank();
  const bool pads = random_.OneIn(2);
  Padding halo = NoPadding(rank);
  Dimensions sizes = x.dimensions();
  for (int64_t axis = 0; axis < rank; ++axis) {
    const int64_t width = random_.Among({0, 1, 1, 1, 2});
    if (sizes[axis] <= 2 * width) continue;
    halo.low[axis] = halo.high[axis] = width;
    if (!pads) sizes[axis] -= 2 * width;
  }
  const Value source = pads ? builder_.Pad(x, Number({x.type()}, random_.Below(2)), halo) : x;
  Value total;
  for (int count = random_.Between(2, 5); count > 0; --count) {
    SliceBounds bounds = {halo.low, sizes, Dimensions(rank, 1)};
    const int64_t moved = random_.Below(rank);
    bounds.starts[moved] = random_.Between(0, 2 * halo.low[moved]);
    for (int64_t axis = 0; axis < rank; ++axis) bounds.limits[axis] += bounds.starts[axis];
    const Value neighbours = Keep(builder_.Slice(source, bounds), BoundOf(x));
    total = total ? combine(total, neighbours) : neighbours;
  }
  if (pads) return total;
  Values starts;
  for (const int64_t start : halo.low) starts.push_back(Number({ElementType::kS32}, start));
  return Keep(builder_.DynamicUpdateSlice(x, total, starts), std::max(BoundOf(x), BoundOf(total)));
}

Value Generator::Update(Value x) {
  const Dimensions window = WindowWithin(x.dimensions());
  const Values starts = Starts(x.dimensions(), window);
  const auto read = [&](Value array) {
    return Keep(
        builder_.DynamicSlice(array, random_.OneIn(2) ? starts : Starts(x.dimensions(), window), window),
        BoundOf(array));
  };
  Value update;
  if (random_.OneIn(2)) {
    update = Like({x.type(), window});
  } else {  // Reading what is overwritten is the danger in updating in place.
    update = read(x);
    if (random_.OneIn(3)) update = Keep(builder_.Reverse(update, random_.Subset(window.size())), BoundOf(x));
    if (random_.OneIn(2)) update = Combine(kAdd, update, Like(update.shape()));
  }
  const Value updated =
      Keep(builder_.DynamicUpdateSlice(x, update, starts), std::max(BoundOf(x), BoundOf(update)));
  if (random_.OneIn(4)) read(random_.OneIn(2) ? x : updated);
  return updated;
}

}  // namespace kiln
