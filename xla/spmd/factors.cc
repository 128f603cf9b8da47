#include "xla/spmd/factors.h"

#include <utility>

#include "xla/spmd/axes.h"

namespace kiln::spmd {

FactorAxes FactorRule::Project(size_t array, const Sharding& sharding) const {
  FactorAxes projection(factors.size());
  for (size_t i = 0; i < sharding.dimensions.size(); ++i) {
    const Factors& dimension = arrays[array][i];
    MeshAxes axes = sharding.dimensions[i].axes;
    for (const int factor : dimension) {
      projection[factor] = dimension.size() == 1 ? axes : TakeDividingPrefix(axes, factors[factor].size);
      if (PartCount(projection[factor]) != factors[factor].size) break;
    }
  }
  return projection;
}

MeshAxes FactorRule::Compose(const Factors& dimension, const FactorAxes& axes) const {
  if (dimension.size() == 1) return axes[dimension.front()];
  MeshAxes composed;
  for (const int factor : dimension) {
    const MeshAxes dividing = DividingPrefix(axes[factor], factors[factor].size);
    composed = Concatenated(std::move(composed), dividing);
    if (PartCount(dividing) != factors[factor].size) break;
  }
  return composed;
}

}  // namespace kiln::spmd
