#include "xla/passes/registry.h"

#include <map>
#include <set>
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

std::set<std::string_view>& BackendNames() {
  static absl::NoDestructor<std::set<std::string_view>> names;
  return *names;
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

bool RegisterBackendOptimizations(std::initializer_list<std::string_view> names) {
  const absl::MutexLock lock(mutex);
  BackendNames().insert(names);
  return true;
}

std::vector<std::string_view> BackendOptimizations() {
  const absl::MutexLock lock(mutex);
  return {BackendNames().begin(), BackendNames().end()};
}

}  // namespace kiln
