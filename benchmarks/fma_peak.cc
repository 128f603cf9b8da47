// The loop with which products.py measures a core's peak.
#include "xla/profiler/limits.h"

extern "C" [[gnu::visibility("default")]] int64_t RunMultiplyAdds(int64_t steps) {
  return kiln::profiler::RunMultiplyAdds(steps);
}
