// Functions that can pause. A warp's lanes switch at every shuffle, and swapcontext makes a system call.
#pragma once

#include <cstdint>

namespace kiln {

class Fiber {
 public:
  Fiber() = default;
  // `function` must never return: it ends by suspending for good.
  Fiber(void* stack_top, void (*function)(void*), void* argument);

  void Resume() { Switch(); }   // Returns when the fiber suspends.
  void Suspend() { Switch(); }  // From the fiber itself.

 private:
  void Switch();

  void* other_stack_ = nullptr;  // Of whichever is not running: the fiber, or its caller.
};

class FiberStacks {
 public:
  FiberStacks() = default;
  ~FiberStacks();
  FiberStacks(const FiberStacks&) = delete;
  FiberStacks& operator=(const FiberStacks&) = delete;

  bool Reserve(int64_t count);  // Drops what the stacks held.
  void* TopOf(int64_t number) const;

 private:
  char* memory_ = nullptr;
  int64_t count_ = 0;
};

}  // namespace kiln
