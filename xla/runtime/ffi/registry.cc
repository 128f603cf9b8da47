#include "xla/runtime/ffi/registry.h"

#include <mutex>
#include <string>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "xla/base/fork_safe_mutex.h"
#include "xla/base/status.h"

namespace kiln {
namespace {

using Deleter = void (*)(void*);

struct Registry {
  ForkSafeMutex mutex;
  absl::flat_hash_map<std::pair<std::string, std::string>, CustomCallTarget>
      targets;  // By name and platform.
  absl::flat_hash_map<std::string, int64_t> type_ids;
  absl::flat_hash_map<int64_t, Deleter> deleters;
  // jaxlib hands out ids from 1 up, and passes them on to Kiln.
  int64_t next_type_id = 1 << 20;
};

Registry& TheRegistry() {
  static absl::NoDestructor<Registry> registry;
  return *registry;
}

// As XLA spells it in its errors.
std::string CanonicalPlatform(std::string_view platform) {
  const std::string name = absl::AsciiStrToUpper(platform);
  if (name == "HOST" || name == "CPU") return "Host";
  return name == "GPU" ? "CUDA" : name;
}

}  // namespace

absl::Status RegisterCustomCallTarget(std::string_view name, const CustomCallTarget& target,
                                      std::string_view platform) {
  if (target.execute == nullptr) {
    return InvalidArgument("The custom call target ", name, " has no execute handler");
  }
  Registry& registry = TheRegistry();
  const std::lock_guard lock(registry.mutex);
  if (registry.targets.try_emplace({std::string(name), CanonicalPlatform(platform)}, target).first->second !=
      target) {
    return InvalidArgument("Duplicate FFI handler registration for ", name, " with different handlers");
  }
  return absl::OkStatus();
}

absl::StatusOr<CustomCallTarget> FindCustomCallTarget(std::string_view name, std::string_view platform) {
  const std::pair key(std::string(name), CanonicalPlatform(platform));
  Registry& registry = TheRegistry();
  const std::lock_guard lock(registry.mutex);
  const auto found = registry.targets.find(key);
  if (found != registry.targets.end()) return found->second;
  return absl::NotFoundError(
      absl::StrCat("No FFI handler registered for ", name, " on a platform ", key.second));
}

absl::StatusOr<int64_t> RegisterForeignType(std::string_view name, int64_t id, Deleter deleter) {
  Registry& registry = TheRegistry();
  const std::lock_guard lock(registry.mutex);
  if (const auto known = registry.type_ids.find(name); known != registry.type_ids.end()) {
    if (id == 0 || id == known->second) return known->second;
    return InvalidArgument("The FFI type ", name, " already has id ", known->second, ", not ", id);
  }
  if (id == 0) id = registry.next_type_id++;
  if (!registry.deleters.try_emplace(id, deleter).second) {
    return InvalidArgument("The FFI type ", name, " cannot have id ", id, ", which another type has");
  }
  return registry.type_ids[name] = id;
}

void DestroyForeignValue(int64_t type_id, void* value) {
  Registry& registry = TheRegistry();
  std::unique_lock lock(registry.mutex);
  const auto found = registry.deleters.find(type_id);
  const Deleter deleter = found == registry.deleters.end() ? nullptr : found->second;
  lock.unlock();
  if (deleter != nullptr) deleter(value);
}

}  // namespace kiln
