// The thunks that native output hands to precompiled routines.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "xla/runtime/artifact.pb.h"

namespace kiln::native {

// A call of `bool symbol(const void* description, void* const* buffers)`.
struct RoutineStep {
  std::string_view symbol;
  std::string description;
  int64_t caller_scratch = 0, worker_scratch = 0;
  std::string_view preparation;  // If there is one, it gets the description first, and may change it.
};

// Fails, naming the operation, if native output has no routine for it.
absl::StatusOr<RoutineStep> RoutineStepOf(const proto::Thunk& thunk);

}  // namespace kiln::native
