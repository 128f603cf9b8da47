#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "xla/hlo/builder.h"

namespace kiln {

// Builds a while loop that runs `step` for trip = 0 ... count - 1, and returns the last state. `step` maps
// the state to the next one, and may use no other value. The trip number is s32, or s64 if it has to be.
Values CountedLoop(Builder& builder, int64_t count, Values state,
                   absl::FunctionRef<Values(Builder&, Value trip, Values state)> step);

}  // namespace kiln
