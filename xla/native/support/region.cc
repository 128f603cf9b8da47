#include "xla/native/support/region.h"

#include <algorithm>

#include "xla/base/arithmetic.h"
#include "xla/runtime/kernel_abi.h"

namespace kiln::native {
namespace {

// Blocks follow each other from the region's beginning to its top.
struct alignas(kBufferAlignment) Header {
  int64_t size;  // With the header.
  bool is_free;
};

Header& HeaderAt(char* address) { return *reinterpret_cast<Header*>(address); }

}  // namespace

void* Region::Allocate(int64_t size) {
  size = RoundUp(std::max<int64_t>(size, 1), kBufferAlignment) + sizeof(Header);
  char* gap = begin_;  // Where the free blocks before `next` start.
  for (char* next = begin_; next != top_;) {
    const Header& header = HeaderAt(next);
    next += header.size;
    if (!header.is_free) {
      gap = next;
    } else if (next - gap >= size && next != top_) {
      if (next - gap > size) HeaderAt(gap + size) = {next - gap - size, true};
      HeaderAt(gap) = {size, false};
      return gap + sizeof(Header);
    }
  }
  if (end_ - gap < size) return nullptr;
  top_ = gap + size;
  HeaderAt(gap) = {size, false};
  return gap + sizeof(Header);
}

void Region::Free(void* block) { static_cast<Header*>(block)[-1].is_free = true; }

}  // namespace kiln::native
