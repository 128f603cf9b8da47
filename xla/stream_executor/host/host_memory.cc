#include "xla/stream_executor/host/host_memory.h"

#include <sys/mman.h>

#include <cstdlib>

#include "xla/base/arithmetic.h"
#include "xla/base/available_memory.h"

namespace kiln {
namespace {

constexpr int64_t kAlignment = 64;

// Large blocks start at different offsets in their first page. Otherwise the arrays that a kernel streams
// through together would all compete for the same cache sets.
constexpr int64_t kOffsetCount = 13;
constexpr int64_t kOffsetStep = 4096 + 5 * kAlignment;

int64_t MappedSize(int64_t size) { return RoundUp(size + kOffsetCount * kOffsetStep, kHugePageSize); }

}  // namespace

bool HostMemory::HasRoom(int64_t size, int64_t held) { return HasRoomFor(size, held); }

void* HostMemory::Allocate(int64_t size) {
  if (size < kHugePageSize) return std::aligned_alloc(kAlignment, RoundUp(size, kAlignment));

  // mmap promises only a small page's alignment, so map too much and cut off both ends.
  const int64_t mapped_size = MappedSize(size);
  constexpr int kFlags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;  // HasRoom knows what will be written.
  void* const mapping = mmap(nullptr, mapped_size + kHugePageSize, PROT_READ | PROT_WRITE, kFlags, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  const int64_t excess = FloorModulo(-reinterpret_cast<intptr_t>(mapping), kHugePageSize);
  char* const start = static_cast<char*>(mapping) + excess;
  if (excess > 0) munmap(mapping, excess);
  munmap(start + mapped_size, kHugePageSize - excess);

  // The last page is huge only if the block fills half of it.
  madvise(start, (size + kHugePageSize / 2) / kHugePageSize * kHugePageSize, MADV_HUGEPAGE);
  return start + large_blocks_++ % kOffsetCount * kOffsetStep;
}

void HostMemory::Free(void* data, int64_t size) {
  if (size < kHugePageSize) return std::free(data);
  munmap(static_cast<char*>(data) - reinterpret_cast<intptr_t>(data) % kHugePageSize, MappedSize(size));
}

}  // namespace kiln
