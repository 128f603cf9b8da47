#pragma once

#include <cstdint>
#include <functional>

#include "xla/kernel/program.h"

namespace kiln {

// What a target counts as small. The two tests are of kernels and copies.
struct SmallSteps {
  std::function<bool(const Step&)> joins_run;  // Asked only of those that may join a loop.
  std::function<bool(const Step&)> joins_loop;
  // A temporary that only one function uses becomes private to it, within these limits.
  int64_t max_private_array_bytes;
  int64_t private_bytes = INT64_MAX;
  int64_t max_arrays = INT64_MAX;  // In one function.
};

// Wraps in function steps what gains from being one piece of machine code: each loop or branch of small
// steps, and each run of them.
void GatherSmallSteps(Program& program, const SmallSteps& rules);

}  // namespace kiln
