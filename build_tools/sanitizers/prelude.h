// Comes before every source file under --config=asan, tsan and fuzz.
#pragma once

#ifdef __cplusplus

#include "absl/base/config.h"

// The packaged Abseil and Protobuf are not instrumented. Their headers change the layout of containers when
// they see a sanitizer, and would then disagree with their libraries.
#undef ABSL_HAVE_ADDRESS_SANITIZER
#undef ABSL_HAVE_THREAD_SANITIZER

// Checks the bounds of spans and of inlined vectors, whose neighbours are valid memory to ASan.
#undef ABSL_OPTION_HARDENED
#define ABSL_OPTION_HARDENED 1

// LLVM's allocator poisons memory in a header, and its library, which is not instrumented, reuses that
// memory. A failed allocation must return null, since Kiln reports it as an error.
extern "C" [[gnu::weak]] const char* __asan_default_options() {
  return "allow_user_poisoning=0:allocator_may_return_null=1:handle_abort=1:handle_sigill=1";
}

// The pool's threads are started again in the child of a fork.
extern "C" [[gnu::weak]] const char* __tsan_default_options() {
  return "halt_on_error=1:allocator_may_return_null=1:die_after_fork=0";
}

extern "C" [[gnu::weak]] const char* __ubsan_default_options() { return "print_stacktrace=1"; }

#endif
