#pragma once

#include <array>

#include "absl/status/statusor.h"
#include "xla/hlo/builder.h"

namespace kiln {

// Replaces rng-bit-generator by integer arithmetic that gives the bits and the next state of XLA:CPU.
absl::StatusOr<bool> ExpandRandomBits(Module& module);

// The block cipher itself, on u32 arrays of one shape.
std::array<Value, 2> ThreeFry2x32(Builder& builder, std::array<Value, 2> key, std::array<Value, 2> block);

}  // namespace kiln
