#include "xla/backends/gpu/libraries/library_passes.h"

#include "xla/passes/inline_lapack.h"

namespace kiln::gpu {

TargetPasses LibraryPasses(const Destination&) {
  return {.expansions = {Optimization("inline-lapack", InlineLapack)}};
}

}  // namespace kiln::gpu
