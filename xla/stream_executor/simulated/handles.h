// What the parts of the simulated driver share.
#pragma once

#include <memory>
#include <vector>

#include "xla/stream_executor/simulated/simulation.h"

namespace kiln::driver {
namespace simulated {

// The base of all that the driver hands out, by which it notices a handle that is stale or another context's.
struct Handle {
  Handle();
  ~Handle();
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;

  Context* const context = CurrentContext();
};

absl::Status CheckLive(const Handle* handle);
absl::Status CheckCurrent(const Handle* handle);  // Live, and of the current context.
int64_t LiveHandleCount();

template <typename Object>
absl::Status Destroy(Object* object) {
  absl::Status status = CheckLive(object);
  if (status.ok()) delete object;
  return status;
}

bool& IsInHostFunction();  // Of this thread.
// Fails, and spoils the capture, if this thread is capturing and may not make such a call.
absl::Status CheckNotCapturing(std::string_view what);

// Keeps the memory from being reused while the result lives. Fails unless the range is in a live allocation
// that the kernels of `context` can reach.
absl::StatusOr<std::shared_ptr<const void>> HoldMemory(const void* address, int64_t size,
                                                       const Context& context);

// Checks a launch, and takes a copy of its arguments.
absl::StatusOr<Operation> MakeLaunch(Function* function, const LaunchDimensions& dimensions,
                                     void** parameters);

// Enqueues the operations after `previous`, which may be null, and returns the event of their end.
absl::StatusOr<std::shared_ptr<Event>> EnqueueAfter(Queue* queue, std::shared_ptr<Event> previous,
                                                    std::vector<Operation> operations);

}  // namespace simulated

struct Node {
  enum class Kind { kKernel, kChild, kCaptured };
  Kind kind;
  std::vector<simulated::Operation> operations;
};

// Only chains, which are all that Kiln makes.
struct Graph : simulated::Handle {
  std::vector<std::unique_ptr<Node>> nodes;
};

}  // namespace kiln::driver
