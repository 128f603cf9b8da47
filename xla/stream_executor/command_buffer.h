// GPU work that is recorded once and then enqueued as a whole: a CUDA or HIP graph.
#pragma once

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "xla/stream_executor/kernel.h"
#include "xla/stream_executor/stream.h"

namespace kiln {

// Its commands run in order. Not thread-safe. It may be changed or destroyed while submissions are running.
class CommandBuffer {
 public:
  virtual ~CommandBuffer() = default;

  virtual absl::Status AddLaunch(const Kernel& kernel, const LaunchDimensions& dimensions,
                                 absl::Span<void* const> arguments) = 0;
  // Adds the work that `enqueue` puts on the stream that it is given, which must be the same whenever
  // `source` and `addresses` are.
  virtual absl::Status AddCaptured(const void* source, absl::Span<void* const> addresses,
                                   absl::FunctionRef<absl::Status(Stream&)> enqueue) = 0;

  // After a submission: the same commands are about to be added again, with other addresses. Only those whose
  // addresses differ reach the driver. After any error, the buffer is good only for destruction.
  virtual void Rewind() = 0;
  virtual absl::Status Submit(Stream& stream) = 0;
};

}  // namespace kiln
