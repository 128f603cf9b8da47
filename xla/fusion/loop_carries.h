#pragma once

#include <cstdint>
#include <vector>

#include "xla/hlo/ir.h"

namespace kiln {

// What a while loop does with one of its operands.
enum class Carry : uint8_t {
  kRead,     // Hands it on unchanged.
  kUpdated,  // Replaces it on every trip.
  kFilled,   // Overwrites all of it, a slice a trip, and never reads it: its first value does not matter.
};

std::vector<Carry> ClassifyCarries(const Instruction& loop);

}  // namespace kiln
