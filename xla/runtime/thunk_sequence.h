// Thunks that run one after another.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "xla/runtime/artifact.h"
#include "xla/runtime/loaded_code.h"
#include "xla/runtime/profile.h"
#include "xla/runtime/thunk.h"

namespace kiln {

// What making a program's thunks draws on, and what it finds out. The thunks refer to the first five.
struct ThunkLoader {
  const Artifact& artifact;
  const proto::Program& program = artifact.program;
  const LoadedCode* code = nullptr;  // On the host.
  Device* gpu = nullptr;             // Otherwise.
  Profile* profile = nullptr;
  int argument_count = 0;  // The most buffers that any thunk names.
  int64_t spare_size = 0;  // Of RunState::spare.
  bool calls_host = false;
};

// Checks that the message's buffers are the program's, and makes room for their addresses.
absl::Status AdmitBuffers(const proto::Thunk& message, ThunkLoader& loader);
// Adds the checks and the timing that are asked for.
std::unique_ptr<Thunk> Observed(std::unique_ptr<Thunk> thunk, const proto::Thunk& message,
                                const ThunkLoader& loader);
[[gnu::cold]] absl::Status WithOrigin(const absl::Status& error, std::string_view origin);

inline bool IsCancelled(const RunState& run) {
  return run.context.cancelled.load(std::memory_order_relaxed) != 0;
}

class ThunkSequence {
 public:
  using Messages = absl::Span<const proto::Thunk* const>;

  // On a GPU, each stretch of thunks that can be captured becomes a graph.
  static absl::StatusOr<ThunkSequence> Make(Messages thunks, ThunkLoader& loader);
  static absl::StatusOr<ThunkSequence> Make(const google::protobuf::RepeatedPtrField<proto::Thunk>& thunks,
                                            ThunkLoader& loader) {
    return Make(Messages(thunks.data(), thunks.size()), loader);
  }

  // Stops at the first error, and once the run is cancelled.
  absl::Status Execute(RunState& run) const;
  bool CanBeCaptured() const;

 private:
  struct Step {
    std::unique_ptr<Thunk> thunk;
    int buffer_count;
    std::string_view origin;
  };

  void Append(std::unique_ptr<Thunk> thunk, const proto::Thunk& message);
  void AppendStretch(Messages messages, std::unique_ptr<Thunk>* thunks, const ThunkLoader& loader);

  std::vector<Step> steps_;
  std::vector<int32_t> buffers_;  // Those of each step in turn.
};

}  // namespace kiln
