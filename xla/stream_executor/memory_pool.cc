#include "xla/stream_executor/memory_pool.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace kiln {

void MemoryStats::CountAllocation(int64_t size) {
  in_use += size;
  peak_in_use = std::max(peak_in_use, in_use);
  largest_allocation = std::max(largest_allocation, size);
  ++allocation_count;
}

absl::Status MemoryPool::OutOfMemory(int64_t size) {
  return absl::ResourceExhaustedError(absl::StrCat("Out of memory allocating ", size, " bytes."));
}

}  // namespace kiln
