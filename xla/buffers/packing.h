// Gives arrays offsets in one allocation, sharing memory among those whose lifetimes do not meet.
#pragma once

#include <cstdint>

#include "absl/container/btree_map.h"
#include "xla/kernel/program.h"

namespace kiln {

struct Packing {
  absl::btree_map<ArrayId, int64_t> offsets;
  int64_t size = 0;
};

// The kTemporary arrays of the whole program. Without `reuse`, each has memory of its own.
Packing PackTemporaries(const Program& program, int64_t alignment, bool reuse = true);

// The kPrivate arrays of one kernel.
Packing PackPrivateArrays(const Program& program, const Step& kernel, int64_t alignment);

}  // namespace kiln
