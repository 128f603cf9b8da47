#include "xla/runtime/emulator/fiber.h"

#include <sys/mman.h>

namespace kiln {
namespace {

// Only the pages that are touched take memory. The odd size spreads the tops over the cache's sets.
constexpr int64_t kStackBytes = (256 << 10) + 320;

// What a suspended stack ends with.
struct SwitchFrame {
  void *r15, *r14, *r13, *r12, *rbx, *rbp;
  void (*resume_at)();
};

KILN_MAY_SUSPEND [[gnu::naked]] void Start() {
  asm("mov %r12, %rdi\n"
      "call *%rbx\n"
      "ud2");
}

}  // namespace

Fiber::Fiber(void* stack_top, void (*function)(void*), void* argument) {
  SwitchFrame* const frame = static_cast<SwitchFrame*>(stack_top) - 1;
  *frame = {.r12 = argument, .rbx = reinterpret_cast<void*>(function), .resume_at = Start};
  other_stack_ = frame;
}

// Ends in a jump, since the processor would predict a return to the stack that was just left.
KILN_MAY_SUSPEND [[gnu::naked]] void Fiber::Switch() {
  asm("push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
      "mov (%rdi), %rax; mov %rsp, (%rdi); mov %rax, %rsp\n"
      "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
      "pop %rax; jmp *%rax");
}

FiberStacks::~FiberStacks() {
  if (memory_ != nullptr) munmap(memory_, count_ * kStackBytes);
}

bool FiberStacks::Reserve(int64_t count) {
  if (count <= count_) return true;
  void* const memory = mmap(nullptr, count * kStackBytes, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (memory == MAP_FAILED) return false;
  madvise(memory, count * kStackBytes, MADV_NOHUGEPAGE);
  if (memory_ != nullptr) munmap(memory_, count_ * kStackBytes);
  memory_ = static_cast<char*>(memory);
  count_ = count;
  return true;
}

void* FiberStacks::TopOf(int64_t number) const { return memory_ + (number + 1) * kStackBytes; }

}  // namespace kiln
