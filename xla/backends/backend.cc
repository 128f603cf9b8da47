#include "xla/backends/backend.h"

#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_map.h"
#include "absl/log/check.h"
#include "absl/synchronization/mutex.h"
#include "xla/base/status.h"

namespace kiln {
namespace {

struct Registry {
  absl::Mutex mutex;
  absl::flat_hash_map<std::string, std::unique_ptr<Backend>> backends;
};

Registry& GetRegistry() {
  static absl::NoDestructor<Registry> registry;
  return *registry;
}

}  // namespace

bool RegisterBackend(std::string_view name, std::unique_ptr<Backend> backend) {
  Registry& registry = GetRegistry();
  const absl::MutexLock lock(registry.mutex);
  CHECK(registry.backends.emplace(name, std::move(backend)).second) << "two backends are named " << name;
  return true;
}

absl::StatusOr<const Backend*> GetBackend(std::string_view name) {
  Registry& registry = GetRegistry();
  const absl::MutexLock lock(registry.mutex);
  const auto found = registry.backends.find(name);
  if (found == registry.backends.end()) return Unimplemented("there is no backend named '", name, "'");
  return found->second.get();
}

}  // namespace kiln
