// Builds the program of one device: where its part of an array lies, and how it gets other parts.
#pragma once

#include <cstdint>
#include <vector>

#include "xla/hlo/builder.h"
#include "xla/spmd/reshard_plan.h"

namespace kiln::spmd {

// One dimension of a divided array.
struct Cut {
  int64_t dimension;
  int64_t size;  // Of the whole, without padding.
  MeshAxes axes;
};

// Part p is to hold the `length` elements from `first + p * step`. Only the first `count` parts matter.
struct Windows {
  int64_t first, step, length, count;
};

class ShardBuilder : public Builder {
 public:
  // `devices` is the order of the mesh, as in a Sharding.
  ShardBuilder(const Builder& builder, const Module& module, std::vector<int64_t> devices)
      : Builder(builder), module_(module), devices_(std::move(devices)) {}

  // Positions are s32 where the dimension allows.
  static ElementType IndexType(int64_t size);
  Value Index(ElementType type, int64_t value);
  Value Part(const MeshAxes& axes, ElementType type);  // The number of this device's part.
  Value Offset(const Cut& cut, Value shard);           // Where that part starts.

  // Elementwise, with scalars broadcast.
  Value Apply(Opcode opcode, Value array, Value scalar);
  Value Choose(Value condition, Value on_true, Value on_false);
  Value IsWithin(Value indices, int64_t size);
  // Starts that are zero but for one.
  Values StartsAlong(int64_t rank, int64_t dimension, Value start);
  Value DynamicSliceAlong(Value array, int64_t dimension, Value start, int64_t length);
  Value PadAlong(Value array, Value filler, int64_t dimension, int64_t low, int64_t high,
                 int64_t interior = 0);
  // Fills the places where `start` plus the position along the dimension is not within `size`.
  Value Mask(Value array, int64_t dimension, Value start, int64_t size, Value filler);

  Value KeepFirst(Value value, const MeshAxes& axes, Value filler);  // Fills it on the other devices.
  // Each part goes to the device of part `scale * part + shift`, if there is one.
  Value Send(Value shard, const MeshAxes& axes, int64_t scale, int64_t shift);
  // The halo exchange. What lies outside the whole becomes `filler`, or is undefined if that is null.
  Value FetchWindows(Value shard, const Cut& cut, const Windows& windows, Value filler);
  Value AllGather(Value shard, const MeshAxes& axes, int64_t dimension);

  // Of a device's part of `whole`. The terms along unreduced axes are combined with `combiner`.
  static Value Reshard(const Builder& builder, const Module& module, Value shard, const Shape& whole,
                       const Sharding& from, const Sharding& to, Opcode combiner = Opcode::kAdd);

 private:
  int64_t DeviceAt(int64_t position) const { return devices_.empty() ? position : devices_[position]; }
  DeviceGroups Groups(const MeshAxes& axes) const;
  Value Permute(Value shard, const MeshAxes& sources, const MeshAxes& targets);
  Value Take(const ReshardStep& step, Value shard, Opcode combiner);

  const Module& module_;
  std::vector<int64_t> devices_;
};

}  // namespace kiln::spmd
