// A thread's floating-point modes: rounding, denormals and traps.
#pragma once

#include <xmmintrin.h>

#include <cstdint>

namespace kiln {

// The control bits of MXCSR. Its other bits, the flags of past exceptions, are left as they are.
enum class FloatControl : uint32_t {
  // What programs run with: round to nearest, no traps, and denormals flushed on the way in and out.
  kProgram = 0x9fc0,
  kProgramWithSubnormals = 0x1f80,
};

inline FloatControl CurrentFloatControl() { return FloatControl{_mm_getcsr() & ~uint32_t{_MM_EXCEPT_MASK}}; }

inline void SetFloatControl(FloatControl control) {
  const uint32_t current = _mm_getcsr();
  const uint32_t wanted = static_cast<uint32_t>(control) | (current & _MM_EXCEPT_MASK);
  if (wanted != current) _mm_setcsr(wanted);  // Writing stalls the pipeline.
}

class ScopedFloatControl {
 public:
  explicit ScopedFloatControl(FloatControl control) { SetFloatControl(control); }
  ~ScopedFloatControl() { SetFloatControl(previous_); }
  ScopedFloatControl(const ScopedFloatControl&) = delete;
  ScopedFloatControl& operator=(const ScopedFloatControl&) = delete;

  FloatControl previous() const { return previous_; }

 private:
  const FloatControl previous_ = CurrentFloatControl();
};

}  // namespace kiln
