// Replays a stretch of thunks as one graph, so that it costs the host one launch.
#pragma once

#include <cstdint>
#include <memory>

#include "absl/functional/any_invocable.h"
#include "absl/types/span.h"
#include "xla/runtime/artifact.pb.h"
#include "xla/runtime/thunk.h"

namespace kiln {

// A loop joins the graph around it only if, unrolled, it has at most this many commands.
inline constexpr int64_t kMostLoopCommands = 1024;

// About how many commands a graph needs for the thunk. For a loop, at most one more than kMostLoopCommands.
int64_t CommandCount(const proto::Thunk& thunk);

// `execute` runs the thunks made from `messages`, all of which can be captured. The result needs no buffers.
std::unique_ptr<Thunk> MakeGraphThunk(absl::Span<const proto::Thunk* const> messages,
                                      absl::AnyInvocable<absl::Status(RunState&) const> execute);

}  // namespace kiln
