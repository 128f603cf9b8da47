// Memory in which an overstep ends the process at once, with a message that says whose it was.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

namespace kiln {

// Whether KILN_CHECKED was set when the process first asked.
bool IsCheckedMode();

// Pages between two stretches of addresses that cannot be accessed. The bytes that it lends end where the
// pages do, or with KILN_CHECKED=start begin where they do. On their other side is a margin of poison, which
// reads as NaN in every float type of 16 bits or more.
class GuardedBlock {
 public:
  static std::unique_ptr<GuardedBlock> Create(int64_t capacity);  // Null if there is no memory.
  ~GuardedBlock();

  // Fills `size` bytes with poison, and ends any earlier loan. Their address is a multiple of each power of
  // two that divides `size`, up to a page.
  void* Lend(int64_t size, std::string name);
  void MakeReadOnly();
  void CheckMargins() const;  // Ends the process if they have been written.
  static void CheckMarginsAround(const void* lent);

  int64_t capacity() const { return end_ - begin_; }
  void* data() const { return data_; }
  int64_t size() const { return size_; }
  std::string PlaceText(const char* address) const;  // "3 bytes before the start of result 0, of 12 B".

 private:
  GuardedBlock(char* begin, char* end) : begin_(begin), end_(end) {}

  char *const begin_, *const end_;
  char* data_ = begin_;
  int64_t size_ = 0;
  std::string name_;
};

// While it lives, the report of an overstep on any thread names this as under way.
class ScopedSuspect {
 public:
  explicit ScopedSuspect(const std::string& name);
  ~ScopedSuspect();
  ScopedSuspect(const ScopedSuspect&) = delete;
  ScopedSuspect& operator=(const ScopedSuspect&) = delete;

 private:
  const std::string& name_;
};

}  // namespace kiln
