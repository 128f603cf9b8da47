// The few functions of libstdc++ and of Highway that their headers refer to, so that a C program need link
// neither.
#include <sched.h>
#include <time.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <new>
#include <string>

#include "hwy/targets.h"
#include "xla/base/arithmetic.h"
#include "xla/runtime/cpu_features.h"

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming, cert-dcl58-cpp)
extern "C" void __real_free(void* block);

namespace {

[[noreturn]] void Fail(const char* cause) {
  std::fprintf(stderr, "A model compiled by Kiln cannot go on: %s\n", cause);
  std::abort();
}

// The first byte of a guard says that its variable is ready, and the second that a thread has taken it on.
std::atomic_ref<char> GuardByte(void* guard, int position) {
  return std::atomic_ref(static_cast<char*>(guard)[position]);
}

}  // namespace

// What these allocate, such as FFT plans, outlasts a call. So it never comes from a workspace.
void* operator new(size_t size, std::align_val_t alignment) {
  const auto multiple = static_cast<int64_t>(alignment);
  void* const block =
      std::aligned_alloc(multiple, kiln::RoundUp(std::clamp<size_t>(size, 1, INT64_MAX / 2), multiple));
  if (block == nullptr) Fail("out of memory");
  return block;
}
void* operator new[](size_t size, std::align_val_t alignment) { return operator new(size, alignment); }
void* operator new(size_t size) { return operator new(size, std::align_val_t{alignof(std::max_align_t)}); }
void operator delete(void* block) noexcept { __real_free(block); }
void operator delete(void* block, size_t) noexcept { __real_free(block); }
void operator delete[](void* block, std::align_val_t) noexcept { __real_free(block); }
void operator delete[](void* block, size_t, std::align_val_t) noexcept { __real_free(block); }

extern "C" int __cxa_guard_acquire(void* guard) {
  if (GuardByte(guard, 1).exchange(1) == 0) return 1;
  while (GuardByte(guard, 0) == 0) sched_yield();
  return 0;
}
extern "C" void __cxa_guard_release(void* guard) { GuardByte(guard, 0) = 1; }

namespace std {
void __throw_bad_alloc() { Fail("out of memory"); }
void __throw_bad_array_new_length() { Fail("out of memory"); }
void __throw_length_error(const char* cause) { Fail(cause); }
void __throw_logic_error(const char* cause) { Fail(cause); }
void __throw_out_of_range_fmt(const char* cause, ...) { Fail(cause); }

#if _GLIBCXX_RELEASE >= 13
template void basic_string<char>::_M_replace_cold(char*, size_t, const char*, size_t, size_t);
#endif

chrono::steady_clock::time_point chrono::steady_clock::now() noexcept {
  timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time_point(seconds(time.tv_sec) + nanoseconds(time.tv_nsec));
}
}  // namespace std
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming, cert-dcl58-cpp)

namespace hwy {

int64_t SupportedTargets() {
  const auto has = [](auto... names) { return (kiln::HostHasCpuFeature(names) && ...); };
  if (!has("avx2", "fma", "f16c", "bmi", "bmi2")) return HWY_STATIC_TARGET;
  const bool has_avx512 = has("avx512f", "avx512cd", "avx512bw", "avx512dq", "avx512vl");
  return HWY_STATIC_TARGET | HWY_AVX2 | (has_avx512 ? HWY_AVX3 : 0);
}

ChosenTarget& GetChosenTarget() {
  static ChosenTarget chosen;
  return chosen;
}

}  // namespace hwy
