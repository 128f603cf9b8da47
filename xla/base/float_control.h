// A thread's floating-point modes: rounding, denormals and traps.
#pragma once

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include <cstdint>

namespace kiln {

#ifdef __aarch64__

// The register FPCR.
enum class FloatControl : uint32_t { kProgram = 1 << 24, kProgramWithSubnormals = 0 };

inline FloatControl CurrentFloatControl() { return static_cast<FloatControl>(__builtin_arm_rsr64("fpcr")); }

inline void SetFloatControl(FloatControl control) {
  if (control != CurrentFloatControl()) __builtin_arm_wsr64("fpcr", static_cast<uint64_t>(control));
}

#else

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

#endif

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
