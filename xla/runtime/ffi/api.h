// What Kiln offers to FFI handlers.
#pragma once

#include <array>
#include <cstdint>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "xla/runtime/ffi/abi.h"
#include "xla/runtime/thunk.h"

namespace kiln::ffi {

// A value that a handler leaves for later stages.
class State {
 public:
  State() = default;
  ~State();
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  absl::Status Set(int64_t type_id, void* value);
  absl::StatusOr<void*> Get(int64_t type_id) const;

 private:
  int64_t type_id_ = 0;
  void* value_ = nullptr;
};

struct ExecutionContext {
  RunState* run;                 // Null while instantiating.
  std::array<State*, 4> states;  // By stage; null where a stage can have none.
};

const Api& TheApi();

// Calls the handler, and waits for its future if it returns one.
absl::Status Invoke(void* handler, CallFrame& frame);

// Whether the handler was defined with the trait kCmdBufferCompatible.
bool AllowsCapture(void* handler);

}  // namespace kiln::ffi
