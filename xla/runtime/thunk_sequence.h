// Thunks that run one after another.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "xla/runtime/artifact.pb.h"
#include "xla/runtime/loaded_code.h"
#include "xla/runtime/profile.h"
#include "xla/runtime/thunk.h"

namespace kiln {

// What making a program's thunks draws on, and what it finds out. The thunks refer to the first three.
struct ThunkLoader {
  const proto::Program& program;
  const LoadedCode& code;
  Profile* profile;        // May be null.
  int argument_count = 0;  // The most buffers that any thunk names.
  bool calls_host = false;
};

class ThunkSequence {
 public:
  static absl::StatusOr<ThunkSequence> Make(const google::protobuf::RepeatedPtrField<proto::Thunk>& thunks,
                                            ThunkLoader& loader);

  // Stops at the first error, and once the run is cancelled.
  absl::Status Execute(RunState& run) const;

 private:
  struct Step {
    std::unique_ptr<Thunk> thunk;
    int buffer_count;
    std::string_view origin;
  };

  std::vector<Step> steps_;
  std::vector<int32_t> buffers_;  // Those of each step in turn.
};

}  // namespace kiln
