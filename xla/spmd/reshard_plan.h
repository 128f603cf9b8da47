// The steps that take an array from one sharding to another, and what they cost.
#pragma once

#include <cstdint>
#include <vector>

#include "xla/hlo/sharding.h"

namespace kiln::spmd {

// What starting a collective costs, in bytes that could have been sent in that time.
inline constexpr double kCollectiveLatency = 4096;

struct ReshardStep {
  enum class Kind : uint8_t {
    kResize,         // Pads or trims a dimension that is whole.
    kSlice,          // Each device along the axes keeps its part of the dimension.
    kReduceScatter,  // Likewise, of the combination of what they hold.
    kAllReduce,
    kAllGather,
    kAllToAll,   // The axes divide the dimension in place of `joined`.
    kPermute,    // The parts that `axes` number go to where `targets` number them.
    kSpread,     // Each part of the dimension becomes a term of a sum, with zeros around it.
    kKeepFirst,  // A copy becomes the first term of a sum, and the others zeros.
  };
  Kind kind;
  MeshAxes axes;
  int64_t dimension = 0;
  int64_t joined = 0;
  int64_t size = 0;  // Of kResize.
  MeshAxes targets;
};

struct ReshardPlan {
  std::vector<ReshardStep> steps;
  double cost = 0;  // In bytes that each device receives.
};

// The order of the devices is left for the caller to change, and only adds to the cost.
ReshardPlan PlanReshard(const Shape& whole, const Sharding& from, const Sharding& to);

}  // namespace kiln::spmd
