// The working memory of one thread: part of the caller's workspace, or a worker's own.
#pragma once

#include <cstdint>

namespace kiln::native {

// Lends blocks, aligned to kBufferAlignment. Few are out at a time, so it looks through all for a gap.
class Region {
 public:
  constexpr Region() = default;
  Region(char* begin, int64_t size) : begin_(begin), top_(begin), end_(begin + size) {}

  // Room for the blocks' headers, and for rounding their sizes.
  static constexpr int64_t kOverhead = 8 << 10;

  bool is_set() const { return begin_ != nullptr; }
  bool Holds(const void* block) const { return begin_ <= block && block < end_; }

  void* Allocate(int64_t size);  // Null if there is no room.
  static void Free(void* block);

 private:
  char *begin_ = nullptr, *top_ = nullptr, *end_ = nullptr;
};

}  // namespace kiln::native
