// With KILN_CHECKED, a run on the CPU works on guarded copies of its buffers, and each temporary has memory
// of its own. Scratch does the same by itself.
#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "xla/runtime/artifact.pb.h"
#include "xla/runtime/guarded_block.h"
#include "xla/runtime/thunk.h"

namespace kiln {

class CheckedBuffers {
 public:
  // Points each of `addresses`, which are those of the program's buffers, at a stand-in.
  static absl::StatusOr<std::unique_ptr<CheckedBuffers>> Replace(const proto::Program& program,
                                                                 void** addresses);
  ~CheckedBuffers();  // Copies the results to their own memory.

 private:
  CheckedBuffers() = default;

  std::vector<std::unique_ptr<GuardedBlock>> blocks_;
  std::vector<std::pair<const GuardedBlock*, void*>> results_;
};

// Has an overstep blamed on the thunk, and checks the margins of its buffers after it.
std::unique_ptr<Thunk> Checked(std::unique_ptr<Thunk> thunk, const proto::Thunk& message,
                               const proto::Program& program);

}  // namespace kiln
