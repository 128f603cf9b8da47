// Functions that can pause. A warp's lanes switch at every shuffle, and swapcontext makes a system call.
#pragma once

#include <cstdint>

namespace kiln {

// Marks each function whose frame is on a fiber's stack while it is suspended. Sanitizers then see only calls
// that return before the next switch, as on one stack, and need not be told of a thousand fibers a block.
#define KILN_MAY_SUSPEND [[clang::disable_sanitizer_instrumentation]]

class Fiber {
 public:
  Fiber() = default;
  // `function` must never return: it ends by suspending for good.
  Fiber(void* stack_top, void (*function)(void*), void* argument);

  void Resume() { Switch(); }                    // Returns when the fiber suspends.
  KILN_MAY_SUSPEND void Suspend() { Switch(); }  // From the fiber itself.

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
