// What the transforms of weights and of images agree on.
#pragma once

#include <cstdint>

namespace kiln::winograd {

// Polynomials are evaluated at 0, ±1 and infinity for tiles of 2, and at 0, ±kNear, ±kFar and infinity for
// tiles of 4. These round much less than the customary ±1 and ±2, and all their powers are exact.
inline constexpr float kNear = 0.625f, kFar = 1.5f;

// Transformed weights are [panel][point][input][output of the panel]. The last panel may be narrower.
inline constexpr int64_t kPanelOutputs = 64;

}  // namespace kiln::winograd
