// Working memory that stays with its thread, and so in that thread's cache.
#pragma once

#include <cstdint>

namespace kiln {

// Lends `size` bytes, aligned to kBufferAlignment, until the end of the scope. Scopes may nest, and each has
// memory of its own. Costs a few nanoseconds once the thread has used as much before.
class Scratch {
 public:
  explicit Scratch(int64_t size);
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  // Null if the machine is out of memory.
  template <typename T = void>
  T* data() const {
    return static_cast<T*>(data_);
  }

 private:
  struct Stack;
  Stack& stack_;
  void* data_;
};

}  // namespace kiln
