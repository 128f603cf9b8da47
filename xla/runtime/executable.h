// A program that is ready to run on one device.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "xla/runtime/artifact.h"
#include "xla/runtime/run_context.h"

namespace kiln {

class Device;
class Executable;
class Team;

// One device's part in a run on several.
struct DeviceRun {
  const Executable* executable;  // The same program, as loaded for that device.
  absl::Span<void* const> parameters, results;
  const RunContext* context;
};

class Executable {
 public:
  // Fails if the artifact is inconsistent, needs CPU features that the host lacks, or calls a target that
  // is not registered. The first form is for the host. A GPU must be able to run the artifact's target.
  static absl::StatusOr<std::unique_ptr<Executable>> Load(Artifact artifact);
  static absl::StatusOr<std::unique_ptr<Executable>> Load(Artifact artifact, Device& device);
  ~Executable();

  // Runs the program on this thread and the pool. Many threads may call this at once, and so may callbacks.
  // The caller provides every result's memory, aligned as its elements are. A result that aliases a parameter
  // starts as a copy of it, unless the caller donates the parameter by passing one address for both.
  //
  // On a GPU the addresses are the device's, aligned to 16 bytes, and Run enqueues the work on
  // context.stream. It waits for that stream only for callbacks, branches and loops of unknown length. The
  // parameters, the results and this executable must outlive the work, even if Run fails; its temporaries
  // look after themselves.
  absl::Status Run(absl::Span<void* const> parameters, absl::Span<void* const> results,
                   const RunContext& context) const;

  // As Run, for all the team's devices in this process, in order of their numbers. Returns the first error.
  static absl::Status RunTogether(absl::Span<const DeviceRun> runs, Team& team);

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
