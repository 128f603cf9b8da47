// Runs a program on all the devices of this process from one thread.
//
// The devices run each stretch between collectives in turn or as a parallel-for, and a collective is one call
// with all their buffers. So no device ever waits for another, however few cores there are. Devices that take
// different branches, or leave a loop at different times, go on in separate groups and meet again afterwards.
#pragma once

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "xla/runtime/collectives/operation.h"
#include "xla/runtime/control_thunks.h"
#include "xla/runtime/thunk_sequence.h"

namespace kiln {

class Team;

class Lockstep {
 public:
  // One device's run. Devices may have the same program loaded separately.
  struct Runner {
    const Lockstep* program;
    RunState* run;
  };

  static bool IsNeededBy(const proto::Program& program);
  static absl::StatusOr<std::unique_ptr<Lockstep>> Make(ThunkLoader& loader);
  ~Lockstep();

  // `runners` are the team's local devices. Returns the first error of any device.
  static absl::Status Execute(absl::Span<const Runner> runners, Team& team);

 private:
  class Execution;
  struct Node;
  using Block = std::vector<int>;  // Positions in `nodes_`, which are the same in every load.

  explicit Lockstep(const proto::Program& program);
  absl::StatusOr<Block> AddBlock(const google::protobuf::RepeatedPtrField<proto::Thunk>& thunks,
                                 ThunkLoader& loader);
  absl::Status AddStretch(ThunkSequence::Messages thunks, ThunkLoader& loader, Block& block);
  absl::Status Describe(const proto::Thunk& thunk, ThunkLoader& loader, Node& node);

  const proto::Program& program_;
  std::vector<std::unique_ptr<Node>> nodes_;
  Block entry_;
  std::vector<const collectives::Operation*> operations_;
};

}  // namespace kiln
