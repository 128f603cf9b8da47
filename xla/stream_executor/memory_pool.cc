#include "xla/stream_executor/memory_pool.h"

#include <algorithm>
#include <string>

#include "absl/strings/str_cat.h"
#include "xla/base/out_of_memory.h"

namespace kiln {
namespace {

constexpr int64_t kSmallestListed = 1 << 20;
constexpr int kMostListed = 5;

}  // namespace

void MemoryLedger::CountAllocation(int64_t size) {
  in_use += size;
  peak_in_use = std::max(peak_in_use, in_use);
  largest_allocation = std::max(largest_allocation, size);
  ++allocation_count;
  if (size >= kSmallestListed) ++large_blocks_[size];
}

void MemoryLedger::CountRelease(int64_t size) {
  in_use -= size;
  if (size >= kSmallestListed && --large_blocks_[size] == 0) large_blocks_.erase(size);
}

absl::Status MemoryLedger::Refuse(int64_t size) const {
  std::string text = absl::StrCat(OutOfMemory(size).message(), " The pool has ", BytesText(in_use),
                                  " in use and ", BytesText(retained), " free",
                                  limit > 0 ? ", and its limit is " + BytesText(limit) : "", ".");
  if (!large_blocks_.empty()) text += "\nThe largest buffers in use:";
  int listed = 0;
  for (auto block = large_blocks_.rbegin(); block != large_blocks_.rend() && listed++ < kMostListed;
       ++block) {
    absl::StrAppend(&text, "\n  ", block->second, " of ", BytesText(block->first));
  }
  return absl::ResourceExhaustedError(text);
}

}  // namespace kiln
