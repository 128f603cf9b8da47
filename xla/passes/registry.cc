#include "xla/passes/registry.h"

#include <map>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/synchronization/mutex.h"

namespace kiln {
namespace {

constinit absl::Mutex mutex(absl::kConstInit);

std::vector<Pass>& PassesOf(PassPhase phase) {
  static absl::NoDestructor<std::map<PassPhase, std::vector<Pass>>> passes;
  return (*passes)[phase];
}

}  // namespace

bool RegisterPass(PassPhase phase, Pass pass) {
  const absl::MutexLock lock(mutex);
  PassesOf(phase).push_back(std::move(pass));
  return true;
}

Pass RegisteredPasses(PassPhase phase) {
  const absl::MutexLock lock(mutex);
  return InOrder(PassesOf(phase));
}

}  // namespace kiln
