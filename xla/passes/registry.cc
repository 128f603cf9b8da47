#include "xla/passes/registry.h"

#include <map>
#include <mutex>
#include <set>
#include <utility>

#include "absl/base/no_destructor.h"
#include "xla/base/fork_safe_mutex.h"

namespace kiln {
namespace {

struct Registry {
  ForkSafeMutex mutex;
  std::map<PassPhase, std::vector<Pass>> passes;
  std::set<std::string_view> backend_names;
};

Registry& GetRegistry() {
  static absl::NoDestructor<Registry> registry;
  return *registry;
}

}  // namespace

bool RegisterPass(PassPhase phase, Pass pass) {
  Registry& registry = GetRegistry();
  const std::scoped_lock lock(registry.mutex);
  registry.passes[phase].push_back(std::move(pass));
  return true;
}

Pass RegisteredPasses(PassPhase phase) {
  Registry& registry = GetRegistry();
  const std::scoped_lock lock(registry.mutex);
  return InOrder(registry.passes[phase]);
}

bool RegisterBackendOptimizations(std::initializer_list<std::string_view> names) {
  Registry& registry = GetRegistry();
  const std::scoped_lock lock(registry.mutex);
  registry.backend_names.insert(names);
  return true;
}

std::vector<std::string_view> BackendOptimizations() {
  Registry& registry = GetRegistry();
  const std::scoped_lock lock(registry.mutex);
  return {registry.backend_names.begin(), registry.backend_names.end()};
}

}  // namespace kiln
