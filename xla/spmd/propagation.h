// Spreads the shardings that a program states to the rest of its values. Where they conflict it decides as
// Shardy does, since users of JAX rely on the shardings that results get there.
#pragma once

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "xla/hlo/ir.h"

namespace kiln::spmd {

// Values that are made of constants and scalars alone have none: each use computes the part that it needs.
struct Shardings {
  absl::flat_hash_map<Value, int> positions;
  std::vector<Sharding> list;

  const Sharding* Find(Value value) const {
    const auto found = positions.find(value);
    return found == positions.end() ? nullptr : &list[found->second];
  }
};

// The module has no calls. Closes the shardings of its parameters and results.
Shardings Propagate(Module& module);

// The sharding of an array outside a manual computation, given that of its part inside.
Sharding Outside(const Placement& boundary, Sharding inside);

}  // namespace kiln::spmd
