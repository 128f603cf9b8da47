#include "xla/backends/backend.h"

#include <utility>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/strings/str_join.h"
#include "xla/base/fork_safe_mutex.h"
#include "xla/base/status.h"

namespace kiln {
namespace {

struct Registry {
  ForkSafeMutex mutex;
  std::vector<std::unique_ptr<Backend>> backends;
};

Registry& GetRegistry() {
  static absl::NoDestructor<Registry> registry;
  return *registry;
}

absl::StatusOr<std::unique_ptr<Compilation>> Plan(Module& module, const Options& options,
                                                  const Destination& destination) {
  KILN_ASSIGN_OR_RETURN(const Backend* backend, FindBackend(destination.target));
  return backend->Plan(module, options, destination);
}

}  // namespace

bool RegisterBackend(std::unique_ptr<Backend> backend) {
  Registry& registry = GetRegistry();
  const std::lock_guard lock(registry.mutex);
  registry.backends.push_back(std::move(backend));
  return true;
}

absl::StatusOr<const Backend*> FindBackend(std::string_view target) {
  Registry& registry = GetRegistry();
  const std::lock_guard lock(registry.mutex);
  std::vector<std::string_view> known;
  for (const std::unique_ptr<Backend>& backend : registry.backends) {
    if (backend->Serves(target)) return backend.get();
    known.push_back(backend->DescribeTargets());
  }
  return InvalidArgument("there is no target named '", target, "'; the targets are ",
                         absl::StrJoin(known, ", "));
}

absl::StatusOr<Artifact> CompileModule(Module& module, const Options& options,
                                       const Destination& destination) {
  KILN_ASSIGN_OR_RETURN(const std::unique_ptr<Compilation> compilation, Plan(module, options, destination));
  return std::move(*compilation).Finish();
}

absl::StatusOr<std::string> ListModule(Module& module, const Options& options, Listing listing,
                                       const Destination& destination) {
  KILN_ASSIGN_OR_RETURN(const std::unique_ptr<Compilation> compilation, Plan(module, options, destination));
  return compilation->List(listing);
}

}  // namespace kiln
