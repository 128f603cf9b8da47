// Passes that a program which links Kiln adds to the pipeline of every target. Thread-safe.
#pragma once

#include "xla/passes/pass_manager.h"

namespace kiln {

enum class PassPhase {
  kBeforeSimplifying,  // Calls are inlined. The pass may make any operation.
  kAfterSimplifying,   // Before library calls are chosen. It must not make what Kiln has expanded by then.
};

// A phase's passes run in the order of these calls. The text of the pass's name must outlive the process's
// compilations. Returns true, so that a static variable can do the registering.
bool RegisterPass(PassPhase phase, Pass pass);

Pass RegisteredPasses(PassPhase phase);  // As one entry of a pipeline.

}  // namespace kiln
