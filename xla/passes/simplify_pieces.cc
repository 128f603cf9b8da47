// Slices, concatenations and pads.
#include <algorithm>
#include <vector>

#include "xla/hlo/pattern.h"
#include "xla/passes/queries.h"
#include "xla/passes/simplify_rules.h"

namespace kiln::simplify {
namespace {

using enum Opcode;

// Keeps the work on a long sum of padded pieces linear.
constexpr size_t kMostJoinedPieces = 32;
// Likewise on the many slices of a long concatenation.
constexpr size_t kMostSearchedPieces = 1024;

bool AllAre(const Dimensions& values, int64_t expected) {
  return std::ranges::count(values, expected) == std::ssize(values);
}

Value SliceFrom(Builder& builder, Value x, const Dimensions& starts, const Dimensions& sizes,
                const Dimensions& strides) {
  SliceBounds bounds = {starts, starts, strides};
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] == 1) bounds.strides[axis] = 1;
    bounds.limits[axis] += (sizes[axis] - 1) * bounds.strides[axis] + 1;
  }
  return builder.Slice(x, std::move(bounds));
}

// If all that `slice` reads lies in `piece`, which sits at `origin` in its operand: that slice of the piece.
Value SliceWithin(Builder& builder, const Instruction& slice, Value piece, const Dimensions& origin) {
  const Dimensions &sizes = slice.shape().dimensions, &strides = slice.get<SliceBounds>().strides;
  Dimensions starts = slice.get<SliceBounds>().starts;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    starts[axis] -= origin[axis];
    if (starts[axis] < 0 || starts[axis] + (sizes[axis] - 1) * strides[axis] >= piece.dimensions()[axis]) {
      return {};
    }
  }
  return SliceFrom(builder, piece, starts, sizes, strides);
}

Value SliceOfConcatenate(Builder& builder, const Instruction& slice, const Instruction& concatenate) {
  const int64_t axis = concatenate.get<Axis>().value, start = slice.get<SliceBounds>().starts[axis];
  if (concatenate.operands.size() > kMostSearchedPieces) return {};
  Dimensions origin(slice.shape().rank(), 0);
  for (Value piece : concatenate.operands) {
    if (start < origin[axis] + piece.dimensions()[axis]) return SliceWithin(builder, slice, piece, origin);
    origin[axis] += piece.dimensions()[axis];
  }
  return {};
}

Value SliceOfPad(Builder& builder, const Instruction& slice, const Instruction& pad) {
  const Padding& padding = pad.get<Padding>();
  const SliceBounds& bounds = slice.get<SliceBounds>();
  const Value inner = pad.operands[0];
  if (!AllAre(padding.interior, 0)) return {};
  for (int64_t axis = 0; axis < inner.shape().rank(); ++axis) {
    if (bounds.limits[axis] <= padding.low[axis] ||
        bounds.starts[axis] >= padding.low[axis] + inner.dimensions()[axis]) {
      return builder.Broadcast(pad.operands[1], slice.shape().dimensions);
    }
  }
  return SliceWithin(builder, slice, inner, padding.low);
}

Value SimplifySlice(Builder& builder, const Instruction& slice) {
  const Value x = slice.operands[0];
  const Dimensions& sizes = slice.shape().dimensions;
  const SliceBounds& bounds = slice.get<SliceBounds>();
  if (sizes == x.dimensions()) return x;
  switch (x->opcode) {
    case kIota: {
      const int64_t axis = x->get<Axis>().value;
      if (bounds.starts[axis] == 0 && bounds.strides[axis] == 1) return builder.Iota(slice.shape(), axis);
      if (sizes[axis] != 1) return {};
      const Value start = builder.Splat(slice.shape().WithType(ElementType::kS64), bounds.starts[axis]);
      return builder.Convert(start, x.type());
    }
    case kBroadcast: {
      const auto [source, axes] = ExpansionOf(x);
      const Value part = SliceFrom(builder, builder.Reshape(source, Pick(x.dimensions(), axes)),
                                   Pick(bounds.starts, axes), Pick(sizes, axes), Pick(bounds.strides, axes));
      return builder.Broadcast(part, sizes, axes);
    }
    case kSlice: {
      auto [starts, limits, strides] = x->get<SliceBounds>();
      for (size_t axis = 0; axis < sizes.size(); ++axis) {
        starts[axis] += bounds.starts[axis] * strides[axis];
        if (sizes[axis] != 1) strides[axis] *= bounds.strides[axis];
      }
      return SliceFrom(builder, x->operands[0], starts, sizes, strides);
    }
    case kConcatenate: return SliceOfConcatenate(builder, slice, *x.instruction);
    case kPad: return SliceOfPad(builder, slice, *x.instruction);
    case kDynamicUpdateSlice: {
      const std::optional<Dimensions> origin = ConstantStarts(*x.instruction);
      return origin ? SliceWithin(builder, slice, x->operands[1], *origin) : Value{};
    }
    default: return {};
  }
}

// The one value that `first` followed by `second` along `axis` can be written as, if any.
Value Merged(Builder& builder, Value first, Value second, int64_t axis) {
  if (AreEqualSplats(first, second)) {
    Dimensions sizes = first.dimensions();
    sizes[axis] += second.dimensions()[axis];
    return builder.Broadcast(builder.Constant(*SplatOf(first)), sizes);
  }
  if (first->opcode != kSlice || second->opcode != kSlice || first->operands != second->operands) return {};
  const SliceBounds& next = second->get<SliceBounds>();
  SliceBounds bounds = first->get<SliceBounds>(), expected = bounds;
  expected.starts[axis] = bounds.limits[axis];
  expected.limits[axis] = bounds.limits[axis] = next.limits[axis];
  return next == expected && bounds.strides[axis] == 1 ? builder.Slice(first->operands[0], bounds) : Value{};
}

Value SimplifyConcatenate(Builder& builder, const Instruction& concatenate) {
  const int64_t axis = concatenate.get<Axis>().value;
  Values pieces;
  for (Value piece : concatenate.operands) {
    if (Value merged = pieces.empty() ? Value{} : Merged(builder, pieces.back(), piece, axis)) {
      pieces.back() = merged;
    } else {
      pieces.push_back(piece);
    }
  }
  return pieces.size() == 1 || pieces.size() < concatenate.operands.size() ? builder.Concatenate(pieces, axis)
                                                                           : Value{};
}

bool OnlyAddsAtEdges(const Padding& padding) {
  const auto is_negative = [](int64_t amount) { return amount < 0; };
  return AllAre(padding.interior, 0) && std::ranges::none_of(Joined(padding.low, padding.high), is_negative);
}

Value SimplifyPad(Builder& builder, const Instruction& pad) {
  const Value x = pad.operands[0], filler = pad.operands[1];
  const Dimensions& sizes = pad.shape().dimensions;
  const auto is_filler = [&](Value value) {
    return value && (value == filler || AreEqualSplats(value, filler));
  };
  Padding padding = pad.get<Padding>();
  if (is_filler(FillerOf(x))) return builder.Broadcast(filler, sizes);
  if (!AllAre(padding.interior, 0)) return {};
  if (std::ranges::all_of(Joined(padding.low, padding.high), [](int64_t amount) { return amount <= 0; })) {
    for (int64_t& start : padding.low) start = -start;
    return SliceFrom(builder, x, padding.low, sizes, Dimensions(sizes.size(), 1));
  }
  if (x->opcode != kPad || !is_filler(x->operands[1]) || !OnlyAddsAtEdges(x->get<Padding>())) return {};
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    padding.low[axis] += x->get<Padding>().low[axis];
    padding.high[axis] += x->get<Padding>().high[axis];
  }
  return builder.Pad(x->operands[0], filler, padding);
}

struct Piece {
  int64_t start;
  Value value;
};

// If `array` is zero except for some pieces along one axis, adds those to `pieces` and returns the axis.
std::optional<int64_t> FindPieces(Value array, std::vector<Piece>& pieces) {
  if (array->opcode == kAdd && IsSplatOf(array->operands[1], 0)) array = array->operands[0];
  if (array->opcode == kConcatenate && array->operands.size() <= kMostJoinedPieces) {
    const int64_t axis = array->get<Axis>().value;
    int64_t start = 0;
    for (Value piece : array->operands) {
      if (!IsSplatOf(piece, 0)) pieces.push_back({start, piece});
      start += piece.dimensions()[axis];
    }
    return axis;
  }
  if (array->opcode != kPad || !IsSplatOf(array->operands[1], 0) || !OnlyAddsAtEdges(array->get<Padding>())) {
    return std::nullopt;
  }
  const Value piece = array->operands[0];
  Dimensions padded_axes;
  for (int64_t axis = 0; axis < array.shape().rank(); ++axis) {
    if (piece.dimensions()[axis] != array.dimensions()[axis]) padded_axes.push_back(axis);
  }
  if (padded_axes.size() != 1) return std::nullopt;
  pieces.push_back({array->get<Padding>().low[padded_axes[0]], piece});
  return padded_axes[0];
}

}  // namespace

// This is the gradient of slicing an array into parts.
Value JoinPaddedPieces(Builder& builder, Value lhs, Value rhs) {
  std::vector<Piece> pieces;
  const std::optional<int64_t> axis = FindPieces(lhs, pieces);
  if (!axis || axis != FindPieces(rhs, pieces)) return {};
  std::ranges::sort(pieces, {}, &Piece::start);
  Values parts;
  int64_t end = 0;
  const auto fill_up_to = [&](int64_t start) {
    Shape gap = lhs.shape();
    gap.dimensions[*axis] = start - end;
    if (start > end) parts.push_back(builder.Splat(gap, 0));
  };
  for (const auto& [start, piece] : pieces) {
    if (start < end) return {};
    fill_up_to(start);
    parts.push_back(piece);
    end = start + piece.dimensions()[*axis];
  }
  fill_up_to(lhs.dimensions()[*axis]);
  // Each piece had a zero added to it, which turns -0 into +0.
  return builder.Binary(kAdd, builder.Concatenate(parts, *axis), builder.Splat(lhs.shape(), 0));
}

Value SimplifyPieces(Builder& builder, const Instruction& instruction) {
  switch (instruction.opcode) {
    case kSlice: return SimplifySlice(builder, instruction);
    case kConcatenate: return SimplifyConcatenate(builder, instruction);
    default: return SimplifyPad(builder, instruction);
  }
}

}  // namespace kiln::simplify
