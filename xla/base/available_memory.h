// How much main memory this process can fill. Linux grants more than it has, and kills the process when that
// is written, so whoever allocates much asks here first.
#pragma once

#include <cstdint>

#include "xla/base/system_files.h"

namespace kiln {

// The machine's memory, or less if a cgroup has a limit. KILN_MEMORY_LIMIT, in bytes, replaces it.
int64_t MemoryLimit();

// Whether a caller that has allocated `held` bytes, perhaps without writing them yet, can fill `size` more.
// Looks at the system only once in many megabytes, and not at all if KILN_MEMORY_LIMIT is set.
bool HasRoomFor(int64_t size, int64_t held = 0);

// What HasRoomFor finds when it looks: memory and swap that are free, or that only hold cached files.
int64_t MeasureRoom(int64_t held, const SystemFiles& files = {});

}  // namespace kiln
