// The steps of a loaded program.
#pragma once

#include "absl/status/status.h"
#include "xla/base/float_control.h"
#include "xla/runtime/run_context.h"

namespace kiln {

// What the thunks of one run share.
struct RunState {
  const RunContext& context;
  void** addresses = nullptr;  // Of every buffer, by position in Program.buffers.
  void** arguments = nullptr;  // Room in which to gather the addresses of any one thunk.
  FloatControl caller_float_control = CurrentFloatControl();
  int64_t id = 0;  // Set by the first FFI handler that asks for it.
};

// Made from its proto::Thunk by MakeThunk in thunk_sequence.cc. Many runs may execute a thunk at once.
class Thunk {
 public:
  virtual ~Thunk() = default;

  // `buffers` holds the thunk's inputs, then its outputs. Returns when the work is done. Denormals are
  // flushed meanwhile, and the caller adds the thunk's origin to an error.
  virtual absl::Status Execute(void* const* buffers, RunState& run) const = 0;
};

}  // namespace kiln
