// How an array is divided among a program's devices, which are numbered from 0 in the order of their list.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "xla/base/limits.h"
#include "xla/base/shape.h"

namespace kiln {

// An axis of a mesh, or part of one: a digit of a device's position in the mesh. Axes need no names, and
// those of different meshes can be compared.
struct MeshAxis {
  int64_t stride = 1;
  int64_t size = 2;  // An axis of size one is left out.

  int64_t end() const { return stride * size; }
  int64_t DigitOf(int64_t position) const { return position / stride % size; }
  // Whether both can be digits of one number, so that each may divide another part of one array.
  bool IsIndependentOf(const MeshAxis& other) const {
    return other.stride % end() == 0 || stride % other.end() == 0;
  }
  bool operator==(const MeshAxis&) const = default;
};

// Major to minor. Neighbours that form one digit are merged, so equal divisions have equal lists.
using MeshAxes = absl::InlinedVector<MeshAxis, 2>;

void Append(MeshAxes& axes, MeshAxis axis);
MeshAxes Concatenated(MeshAxes major, const MeshAxes& minor);
int64_t PartCount(const MeshAxes& axes);
int64_t PartAt(const MeshAxes& axes, int64_t position);  // Which part that position of the mesh holds.
bool AreIndependent(const MeshAxes& a, const MeshAxes& b);

// For each device, the others that take part in a collective with it, itself included.
using DeviceGroups = std::vector<std::vector<int64_t>>;

// A dimension is cut into parts of equal size, rounded up. What lies past its end is undefined.
struct Sharding {
  struct Dimension {
    MeshAxes axes;
    bool is_open = false;  // Propagation may add minor axes.
    bool operator==(const Dimension&) const = default;
  };
  std::vector<Dimension> dimensions;
  MeshAxes replicated;           // Propagation may not add these.
  MeshAxes unreduced;            // The array is the sum of what the devices along these hold.
  std::vector<int64_t> devices;  // By position in the mesh. Empty for 0, 1, 2, ...

  static Sharding Replicated(int64_t rank) { return {std::vector<Dimension>(rank)}; }
  static Sharding Open(int64_t rank) { return {std::vector<Dimension>(rank, {.is_open = true})}; }

  void Close();
  MeshAxes UsedAxes() const;                   // Of the dimensions, and the unreduced ones.
  Shape ShardShape(const Shape& whole) const;  // What one device holds.
  absl::Status Check(int64_t rank, int64_t device_count) const;
  bool operator==(const Sharding&) const = default;
};

// A sharding as XLA writes it. `devices` is an array whose dimensions are `tiles`, then `unreduced`, then as
// many copies as it takes to list every device.
struct TileAssignment {
  Dimensions tiles;
  int64_t unreduced = 1;
  std::vector<int64_t> devices;
};
TileAssignment TileAssignmentOf(const Sharding& sharding, int64_t device_count);
absl::StatusOr<Sharding> ShardingOf(const TileAssignment& assignment);

}  // namespace kiln
