// Loops, branches, concurrent lanes, and the swaps with which a loop avoids copying what it carries.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "xla/runtime/thunk_sequence.h"

namespace kiln {

absl::StatusOr<std::unique_ptr<Thunk>> MakeWhileThunk(const proto::Thunk& thunk, ThunkLoader& loader);
absl::StatusOr<std::unique_ptr<Thunk>> MakeConditionalThunk(const proto::Thunk& thunk, ThunkLoader& loader);
absl::StatusOr<std::unique_ptr<Thunk>> MakeConcurrentThunk(const proto::Thunk& thunk, ThunkLoader& loader);
absl::StatusOr<std::unique_ptr<Thunk>> MakeSwapThunk(const proto::Thunk& thunk,
                                                     const proto::Program& program);

}  // namespace kiln
