// Recognises a loop that counts one of its carries up from zero to a constant, as a scan does.
#pragma once

#include <cstdint>
#include <optional>

#include "xla/hlo/ir.h"

namespace kiln {

// The values that an integer takes over the trips of a loop: first, first + step, ...
struct Progression {
  int64_t first, step;
  bool operator==(const Progression&) const = default;
};

struct LoopCounter {
  Value parameter;  // Of the body.
  int64_t trips;    // At least one.

  // Of a short sum of the counter and constants.
  std::optional<Progression> Follow(Value value, int depth = 0) const;
};

std::optional<LoopCounter> FindLoopCounter(const Instruction& loop);

}  // namespace kiln
