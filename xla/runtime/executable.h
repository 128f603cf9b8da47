// A program that is ready to run on the host.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "xla/runtime/artifact.h"
#include "xla/runtime/run_context.h"

namespace kiln {

class Executable {
 public:
  // Fails if the artifact is inconsistent, needs CPU features that the host lacks, or calls a target that
  // is not registered.
  static absl::StatusOr<std::unique_ptr<Executable>> Load(Artifact artifact);
  ~Executable();

  // Runs the program on this thread and the pool. Many threads may call this at once, and so may callbacks.
  // The caller provides every result's memory, aligned to kBufferAlignment. A result that aliases a parameter
  // starts as a copy of it, unless the caller donates the parameter by passing one address for both.
  absl::Status Run(absl::Span<void* const> parameters, absl::Span<void* const> results,
                   const RunContext& context) const;

  const Artifact& artifact() const { return artifact_; }
  bool calls_host() const { return calls_host_; }  // Uses RunContext::call_host.

 private:
  struct Loaded;
  explicit Executable(Artifact artifact);

  Artifact artifact_;
  bool calls_host_ = false;
  std::unique_ptr<Loaded> loaded_;
};

}  // namespace kiln
