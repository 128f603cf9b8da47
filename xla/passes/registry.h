// Passes from outside this folder: those of backends, and of programs that link Kiln. Thread-safe.
#pragma once

#include <initializer_list>
#include <string_view>
#include <vector>

#include "xla/passes/pass_manager.h"

namespace kiln {

enum class PassPhase {
  kBeforeSimplifying,  // Calls are inlined. The pass may make any operation.
  kAfterSimplifying,   // Before library calls are chosen. It must not make what Kiln has expanded by then.
};

// Adds a pass to the pipeline of every target. A phase's passes run in the order of these calls. The text of
// the pass's name must outlive the process's compilations. Returns true, so that a static variable can do the
// registering.
bool RegisterPass(PassPhase phase, Pass pass);

Pass RegisteredPasses(PassPhase phase);  // As one entry of a pipeline.

// Names the passes and steps of a backend's own that flags can turn off, so that `kiln opt` lists them and a
// misspelling is an error. Returns true, like RegisterPass.
bool RegisterBackendOptimizations(std::initializer_list<std::string_view> names);
std::vector<std::string_view> BackendOptimizations();  // Sorted.

}  // namespace kiln
