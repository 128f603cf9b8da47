// What one run of a program reads and writes, on all of this process's devices.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "xla/client/buffer.h"
#include "xla/client/completion.h"
#include "xla/client/device.h"
#include "xla/runtime/artifact.pb.h"

namespace kiln::client {

struct Frame {
  template <typename T>
  using List = absl::InlinedVector<T, 8>;

  // An array in host memory that a GPU's program takes or gives. Kernels use a copy on the device.
  struct Staged {
    int device;    // A position in `devices`.
    int position;  // In `parameters` or `results`.
    bool is_result;
    int64_t size;
  };

  // Holds the arguments, and notes what the run must wait for.
  absl::Status TakeArguments(absl::Span<Buffer* const> arguments);
  // Gives each result the memory of a donated argument where possible, otherwise fresh memory.
  absl::Status PlaceResults(const proto::Program& program, absl::Span<const Shape> shapes,
                            absl::Span<const Place> places, absl::Span<Buffer* const> arguments,
                            absl::Span<const int64_t> kept, bool is_queued);
  // The frame for a run that outlasts its call. It keeps all memory, but leaves the holds behind, so that the
  // arguments can be donated to the next run.
  Frame Detach();

  // Calls `launch` to enqueue the run on the GPUs, between the copies of the staged arrays.
  absl::Status Stage(absl::FunctionRef<absl::Status()> launch);
  // Keeps the frame and `program` until the GPUs have done the work enqueued so far, then finishes `done`.
  void Retire(std::shared_ptr<const void> program, const Completion& done) &&;

  absl::InlinedVector<Device*, 1> devices;
  List<void*> parameters, results;  // Device by device.
  List<std::shared_ptr<const Contents>> holds;
  List<std::shared_ptr<void>> result_memory;
  std::vector<std::shared_ptr<void>> in_use;
  std::vector<Completion> dependencies;  // The run starts once these have succeeded.
  std::vector<Completion> upstream;      // Earlier work on the GPUs, whose faults spoil the arguments.
  std::vector<Staged> staged;
  absl::InlinedVector<const LoopSignal*, 1> loop_signals;  // Of the GPUs. They outlive `devices`.
  int64_t loop_stops = 0;  // How often their loops had given up before the run.
};

}  // namespace kiln::client
