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

#endif
