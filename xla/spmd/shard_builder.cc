#include "xla/spmd/shard_builder.h"

#include <algorithm>
#include <limits>
#include <map>
#include <utility>

#include "xla/base/arithmetic.h"
#include "xla/hlo/collectives.h"
#include "xla/spmd/axes.h"

namespace kiln::spmd {
namespace {

using enum Opcode;
using enum Comparison::Direction;

// With more neighbours to hear from, one all-gather is quicker.
constexpr int64_t kMostHaloPieces = 3;

// The position in the mesh with the digits of `axes` set to zero.
int64_t Origin(int64_t position, const MeshAxes& axes) {
  int64_t origin = position;
  for (const MeshAxis& axis : axes) origin -= axis.DigitOf(origin) * axis.stride;
  return origin;
}

}  // namespace

ElementType ShardBuilder::IndexType(int64_t size) {
  return size < (1 << 28) ? ElementType::kS32 : ElementType::kS64;
}

Value ShardBuilder::Index(ElementType type, int64_t value) {
  return Constant(Literal::ScalarFromBits(type, value));
}

Value ShardBuilder::Part(const MeshAxes& axes, ElementType type) {
  Value position = PartitionNumber(*this, module_);
  if (!devices_.empty()) {
    Literal positions(Shape{position.type(), {module_.partition_count}});
    for (int64_t i = 0; i < module_.partition_count; ++i) positions.SetInteger(devices_[i], i);
    position = Reshape(DynamicSlice(Constant(positions), {position}, {1}), {});
  }
  const auto apply = [&](Opcode opcode, Value value, int64_t number) {
    return Binary(opcode, value, Index(position.type(), number));
  };
  Value part = Index(position.type(), 0);
  for (const MeshAxis& axis : axes) {
    part = Binary(kAdd, apply(kMultiply, part, axis.size),
                  apply(kRemainder, apply(kDivide, position, axis.stride), axis.size));
  }
  return Convert(part, type);
}

Value ShardBuilder::Offset(const Cut& cut, Value shard) {
  const ElementType type = IndexType(cut.size);
  return Binary(kMultiply, Part(cut.axes, type), Index(type, shard.dimensions()[cut.dimension]));
}

Value ShardBuilder::Apply(Opcode opcode, Value array, Value scalar) {
  return Binary(opcode, array, Broadcast(scalar, array.dimensions()));
}

Value ShardBuilder::Choose(Value condition, Value on_true, Value on_false) {
  const auto spread = [&](Value value) {
    return value.shape().rank() == 0 ? Broadcast(value, on_true.dimensions()) : value;
  };
  return Select(spread(condition), on_true, spread(on_false));
}

Value ShardBuilder::IsWithin(Value indices, int64_t size) {
  const auto compare = [&](Comparison::Direction direction, int64_t bound) {
    return Compare(direction, indices, Broadcast(Index(indices.type(), bound), indices.dimensions()));
  };
  return Binary(kAnd, compare(kGe, 0), compare(kLt, size));
}

Values ShardBuilder::StartsAlong(int64_t rank, int64_t dimension, Value start) {
  Values starts(rank, Index(start.type(), 0));
  starts[dimension] = start;
  return starts;
}

Value ShardBuilder::DynamicSliceAlong(Value array, int64_t dimension, Value start, int64_t length) {
  Dimensions sizes = array.dimensions();
  if (std::exchange(sizes[dimension], length) == length) return array;
  return DynamicSlice(array, StartsAlong(array.shape().rank(), dimension, start), sizes);
}

Value ShardBuilder::PadAlong(Value array, Value filler, int64_t dimension, int64_t low, int64_t high,
                             int64_t interior) {
  const auto along = [&](int64_t amount) {
    Dimensions amounts(array.shape().rank(), 0);
    amounts[dimension] = amount;
    return amounts;
  };
  return Pad(array, filler ? filler : Constant(Literal(Shape{array.type()})),
             {along(low), along(high), along(interior)});
}

Value ShardBuilder::Mask(Value array, int64_t dimension, Value start, int64_t size, Value filler) {
  const Value positions = Apply(kAdd, Iota(array.shape().WithType(start.type()), dimension), start);
  return Choose(IsWithin(positions, size), array, filler);
}

Value ShardBuilder::KeepFirst(Value value, const MeshAxes& axes, Value filler) {
  return axes.empty() ? value
                      : Choose(Compare(kEq, Part(axes, ElementType::kS32), Index(ElementType::kS32, 0)),
                               value, filler);
}

DeviceGroups ShardBuilder::Groups(const MeshAxes& axes) const {
  DeviceGroups groups;
  std::vector<size_t> group_at(module_.partition_count);
  for (int64_t position = 0; position < module_.partition_count; ++position) {
    const int64_t origin = Origin(position, axes);
    if (origin == position) {
      group_at[origin] = groups.size();
      groups.emplace_back(PartCount(axes));
    }
    groups[group_at[origin]][PartAt(axes, position)] = DeviceAt(position);
  }
  return InEachReplica(groups, module_);
}

Value ShardBuilder::Send(Value shard, const MeshAxes& axes, int64_t scale, int64_t shift) {
  if (scale == 1 && shift == 0) return shard;
  DeviceGroups pairs;
  for (const std::vector<int64_t>& group : Groups(axes)) {
    for (int64_t part = 0; part < std::ssize(group); ++part) {
      const int64_t target = scale * part + shift;
      if (target >= 0 && target < std::ssize(group)) pairs.push_back({group[part], group[target]});
    }
  }
  return Communicate(kCollectivePermute, shard, {std::move(pairs)});
}

Value ShardBuilder::AllGather(Value shard, const MeshAxes& axes, int64_t dimension) {
  return Communicate(kAllGather, shard, {Groups(axes), dimension});
}

Value ShardBuilder::FetchWindows(Value shard, const Cut& cut, const Windows& windows, Value filler) {
  const int64_t dimension = cut.dimension, held = shard.dimensions()[dimension];
  // What some window needs, and where the windows start, both counted from the start of a device's own part.
  constexpr int64_t kFar = std::numeric_limits<int64_t>::max() / 4;
  int64_t low = kFar, high = -kFar, first_start = kFar, last_start = -kFar;
  bool overhangs = false;
  for (int64_t part = 0; part < windows.count; ++part) {
    const int64_t start = windows.first + part * windows.step, own = part * held;
    const int64_t begin = std::max<int64_t>(start, 0), end = std::min(start + windows.length, cut.size);
    overhangs |= end - begin < windows.length;
    if (begin >= end) continue;
    low = std::min(low, begin - own);
    high = std::max(high, end - own);
    first_start = std::min(first_start, start - own);
    last_start = std::max(last_start, start - own);
  }
  if (low > high) {
    Dimensions sizes = shard.dimensions();
    sizes[dimension] = windows.length;
    return Broadcast(filler ? filler : Constant(Literal(Shape{shard.type()})), sizes);
  }

  const int64_t reach =
      std::abs(windows.first) + PartCount(cut.axes) * (windows.step + held) + windows.length;
  const ElementType type = IndexType(reach);
  const auto start_at = [&](int64_t step, int64_t first) {
    return Binary(kAdd, Binary(kMultiply, Part(cut.axes, type), Index(type, step)), Index(type, first));
  };
  Value fetched;
  if (CeilDivide(high, held) - FloorDivide(low, held) > kMostHaloPieces) {
    const Value all =
        PadAlong(AllGather(shard, cut.axes, dimension), {}, dimension, windows.length, windows.length);
    fetched = DynamicSliceAlong(all, dimension, start_at(windows.step, windows.first + windows.length),
                                windows.length);
  } else {
    Values pieces;
    for (int64_t distance = FloorDivide(low, held); distance * held < high; ++distance) {
      const int64_t start = distance * held;
      const Value piece =
          SliceAlong(shard, dimension, std::max<int64_t>(low - start, 0), std::min(high - start, held));
      pieces.push_back(Send(piece, cut.axes, 1, -distance));
    }
    const Value near = PadAlong(Concatenate(pieces, dimension), {}, dimension, low - first_start,
                                last_start + windows.length - high);
    fetched = DynamicSliceAlong(near, dimension, start_at(windows.step - held, windows.first - first_start),
                                windows.length);
  }
  return overhangs && filler
             ? Mask(fetched, dimension, start_at(windows.step, windows.first), cut.size, filler)
             : fetched;
}

// A part can have several copies. Those that are already in place stay, and none leaves the devices that
// differ only in the axes involved.
Value ShardBuilder::Permute(Value shard, const MeshAxes& sources, const MeshAxes& targets) {
  DeviceGroups pairs;
  std::map<std::pair<int64_t, int64_t>, std::array<std::vector<int64_t>, 2>> ends;
  for (int64_t position = 0; position < module_.partition_count; ++position) {
    const int64_t has = PartAt(sources, position), needs = PartAt(targets, position),
                  device = DeviceAt(position);
    if (has == needs) {
      pairs.push_back({device, device});
      continue;
    }
    const int64_t origin = Origin(Origin(position, sources), targets);
    ends[{origin, has}][0].push_back(device);
    ends[{origin, needs}][1].push_back(device);
  }
  for (const auto& [part, devices] : ends) {
    for (size_t i = 0; i < devices[0].size(); ++i) pairs.push_back({devices[0][i], devices[1][i]});
  }
  return Communicate(kCollectivePermute, shard, {InEachReplica(pairs, module_)});
}

Value ShardBuilder::Take(const ReshardStep& step, Value shard, Opcode combiner) {
  using Kind = ReshardStep::Kind;
  const int64_t dimension = step.dimension, parts = PartCount(step.axes);
  const int64_t size = shard.shape().rank() > 0 ? shard.dimensions()[dimension] : 1;
  const auto start = [&](int64_t length) {
    const ElementType type = IndexType(length * parts);
    return Binary(kMultiply, Part(step.axes, type), Index(type, length));
  };
  switch (step.kind) {
    case Kind::kResize:
      return step.size < size ? SliceAlong(shard, dimension, 0, step.size)
                              : PadAlong(shard, {}, dimension, 0, step.size - size);
    case Kind::kSlice: return DynamicSliceAlong(shard, dimension, start(size / parts), size / parts);
    case Kind::kReduceScatter:
      return Communicate(kReduceScatter, shard, {Groups(step.axes), dimension},
                         BinaryRegion(combiner, shard.type()));
    case Kind::kAllReduce:
      return Communicate(kAllReduce, shard, {Groups(step.axes)}, BinaryRegion(combiner, shard.type()));
    case Kind::kAllGather: return AllGather(shard, step.axes, dimension);
    case Kind::kAllToAll: return AllToAll(*this, shard, dimension, step.joined, Groups(step.axes));
    case Kind::kPermute: return Permute(shard, step.axes, step.targets);
    case Kind::kSpread: {
      Shape spread = shard.shape();
      spread.dimensions[dimension] *= parts;
      return DynamicUpdateSlice(Splat(spread, 0), shard, StartsAlong(spread.rank(), dimension, start(size)));
    }
    case Kind::kKeepFirst: return KeepFirst(shard, step.axes, Splat({shard.type()}, 0));
  }
}

Value ShardBuilder::Reshard(const Builder& builder, const Module& module, Value shard, const Shape& whole,
                            const Sharding& from, const Sharding& to, Opcode combiner) {
  if (HoldTheSame(from, to) || whole.type == ElementType::kToken) return shard;
  ShardBuilder mesh(builder, module, IsDivided(from) ? from.devices : to.devices);
  if (whole.element_count() == 0) return mesh.Constant(Literal(to.ShardShape(whole)));
  for (const ReshardStep& step : PlanReshard(whole, from, to).steps) shard = mesh.Take(step, shard, combiner);
  if (mesh.devices_ == to.devices || !IsDivided(to)) return shard;
  DeviceGroups pairs;
  for (int64_t i = 0; i < module.partition_count; ++i) {
    pairs.push_back({mesh.DeviceAt(i), to.devices.empty() ? i : to.devices[i]});
  }
  return mesh.Communicate(kCollectivePermute, shard, {InEachReplica(pairs, module)});
}

}  // namespace kiln::spmd
