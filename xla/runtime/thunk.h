// The steps of a loaded program.
#pragma once

#include "absl/status/status.h"
#include "xla/base/float_control.h"
#include "xla/runtime/run_context.h"

namespace kiln {

class CommandBuffer;
class Device;

// What the thunks of one run share.
struct RunState {
  const RunContext& context;
  void** addresses = nullptr;  // Of every buffer, by position in Program.buffers.
  void** arguments = nullptr;  // Room in which to gather the addresses of any one thunk.
  FloatControl caller_float_control = CurrentFloatControl();
  int64_t id = 0;  // Set by the first FFI handler that asks for it.

  // The rest is null on the host. A GPU is the thread's current device when a thunk starts.
  Device* device = nullptr;
  Stream* stream = nullptr;           // The context's, or another while a graph is being captured.
  CommandBuffer* commands = nullptr;  // While it is set, the runtime's own thunks add to it instead.
  void* spare = nullptr;              // Device memory through which a loop exchanges two buffers.
};

// Made from its proto::Thunk by MakeThunk. Many runs may execute a thunk at once.
class Thunk {
 public:
  virtual ~Thunk() = default;

  // `buffers` holds the thunk's inputs, then its outputs. On the host, returns when the work is done, and
  // denormals are flushed meanwhile. On a GPU, enqueues the work on run.stream. The caller adds the thunk's
  // origin to an error.
  virtual absl::Status Execute(void* const* buffers, RunState& run) const = 0;

  // On a GPU: one-off work, such as timing algorithms, just before the first Execute and with its arguments.
  // It is never captured and may wait for the stream. It must leave the inputs intact, though an output may
  // share memory with one. It runs again only if it failed.
  virtual absl::Status Prepare(void* const* /*buffers*/, RunState&) { return absl::OkStatus(); }
  // Whether Execute only enqueues work that depends on nothing but `buffers`, so that a graph can replay it.
  // Asked once, at load. The first Execute is never captured.
  virtual bool CanBeCaptured() const { return false; }
};

}  // namespace kiln
