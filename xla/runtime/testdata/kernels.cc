// Stands in for generated code in the runtime's tests, which load its object file.
#include <cstring>

#include "xla/runtime/kernel_abi.h"

#define KERNEL(name)                                                      \
  extern "C" void name(void* const* buffers, int64_t task, void* scratch, \
                       const std::atomic<int32_t>* cancelled)

extern "C" float Halve(float value);

namespace {
template <typename T = float>
T* At(void* const* buffers, int position) {
  return static_cast<T*>(buffers[position]);
}
}  // namespace

KERNEL(Add) { At(buffers, 2)[task] = At(buffers, 0)[task] + At(buffers, 1)[task]; }

KERNEL(Scale) { At(buffers, 1)[task] = Halve(At(buffers, 0)[task]) * 0.3125f; }

// Writes whether the counter was still above zero.
KERNEL(CountDown) { *At<bool>(buffers, 1) = (*At(buffers, 0))-- > 0; }

KERNEL(Cancel) { const_cast<std::atomic<int32_t>*>(cancelled)->store(1); }

// Each goes to the position that its first buffer gives, wherever that is.
KERNEL(Peek) { *At(buffers, 1) = At(buffers, 0)[static_cast<int>(*At(buffers, 0))]; }
KERNEL(Poke) { At(buffers, 1)[static_cast<int>(*At(buffers, 0))] = 1; }
KERNEL(PokeScratch) { static_cast<float*>(scratch)[static_cast<int>(*At(buffers, 0))] = 1; }

// Reverses 3 floats, by way of the scratch memory and the runtime's routines.
KERNEL(Reverse) {
  kiln::kiln_transpose(sizeof(float), 3, 1, At(buffers, 0) + 2, -1, scratch, 3);
  std::memcpy(buffers[1], scratch, 3 * sizeof(float) + task);
}

// Takes an address through the global offset table, and keeps others in writable data.
extern "C" float CallInTurn(float value) {
  static float (*functions[])(float) = {Halve, [](float x) { return __builtin_fmodf(x, 5); }};
  const float result = functions[0](value);
  functions[0] = functions[1];
  functions[1] = Halve;
  return result;
}
