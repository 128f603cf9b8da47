// Loops, branches, concurrent lanes, and the swaps with which a loop avoids copying what it carries.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "xla/runtime/thunk_sequence.h"

namespace kiln {

// What a loop does around its condition and body.
class LoopControl {
 public:
  using Homes = absl::InlinedVector<void*, 32>;

  static absl::StatusOr<LoopControl> Of(const proto::Thunk& thunk, ThunkLoader& loader);

  Homes Enter(const RunState& run) const;               // Where the swapped buffers are before the loop.
  absl::StatusOr<bool> Continues(RunState& run) const;  // After the condition has run.
  absl::Status Leave(const Homes& homes, RunState& run) const;

 private:
  absl::Status BringHome(size_t result, void* home, RunState& run) const;

  int32_t predicate_ = 0;
  std::vector<int32_t> swapped_;
  std::vector<int64_t> result_sizes_;  // Of the first of `swapped_`, whose contents outlive the loop.
};

absl::Status CheckConditional(const proto::Thunk& thunk, const proto::Program& program);
// Which of `count` branches the s32 at `selector` picks.
absl::StatusOr<size_t> ReadBranch(const void* selector, size_t count, RunState& run);

absl::StatusOr<std::unique_ptr<Thunk>> MakeWhileThunk(const proto::Thunk& thunk, ThunkLoader& loader);
absl::StatusOr<std::unique_ptr<Thunk>> MakeConditionalThunk(const proto::Thunk& thunk, ThunkLoader& loader);
absl::StatusOr<std::unique_ptr<Thunk>> MakeConcurrentThunk(const proto::Thunk& thunk, ThunkLoader& loader);
absl::StatusOr<std::unique_ptr<Thunk>> MakeSwapThunk(const proto::Thunk& thunk,
                                                     const proto::Program& program);

}  // namespace kiln
