// Lists of mesh axes as divisions of one dimension. A prefix may end within an axis, and is a coarser
// division.
#pragma once

#include <cstdint>

#include "xla/hlo/sharding.h"

namespace kiln::spmd {

// Takes off and returns the longest prefix whose number of parts divides `size`.
MeshAxes TakeDividingPrefix(MeshAxes& axes, int64_t size);
MeshAxes DividingPrefix(MeshAxes axes, int64_t size);

MeshAxes CommonPrefix(const MeshAxes& a, const MeshAxes& b);
bool IsPrefix(const MeshAxes& prefix, const MeshAxes& axes);
MeshAxes WithoutPrefix(MeshAxes axes, const MeshAxes& prefix);

// The longest prefix that can be used together with `used`.
MeshAxes IndependentPrefix(const MeshAxes& axes, const MeshAxes& used);
// The longest prefix that consists of whole axes from `named`.
MeshAxes NamedPrefix(MeshAxes axes, const MeshAxes& named);

bool IsDivided(const Sharding& sharding);  // Or unreduced: whether devices hold different things.
bool HoldTheSame(const Sharding& a, const Sharding& b);  // On every device.

}  // namespace kiln::spmd
