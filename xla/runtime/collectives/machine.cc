#include "xla/runtime/collectives/machine.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <mutex>
#include <optional>
#include <string>

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_map.h"
#include "xla/base/status.h"

namespace kiln::collectives {
namespace {

std::string MachineIdentity() {
  std::string identity;
  std::getline(std::ifstream("/proc/sys/kernel/random/boot_id"), identity);
  if (char name[256] = {}; gethostname(name, sizeof name - 1) == 0) identity += name;
  for (const char* const path : {"/proc/self/ns/net", "/proc/self/ns/pid", "/dev/shm"}) {
    struct stat file = {};
    stat(path, &file);
    absl::StrAppend(&identity, "-", file.st_dev, ".", file.st_ino);
  }
  return identity;
}

struct Override {
  int scopes = 0;
  std::optional<std::string> previous;
};
std::mutex overrides_mutex;
absl::NoDestructor<absl::flat_hash_map<std::string, Override>> overrides;

void SetVariable(const char* name, const char* value) {
  if (value == nullptr) {
    unsetenv(name);
  } else {
    setenv(name, value, /*replace=*/1);
  }
}

}  // namespace

absl::StatusOr<std::vector<int>> FindMachines(int process, int process_count, const KeyValueStore& store,
                                              absl::Duration timeout) {
  KILN_RETURN_IF_ERROR(store.put(absl::StrCat("machine/", process), MachineIdentity()));
  absl::flat_hash_map<std::string, int> numbers;
  std::vector<int> machines;
  for (int other = 0; other < process_count; ++other) {
    KILN_ASSIGN_OR_RETURN(const std::string identity, store.get(absl::StrCat("machine/", other), timeout));
    machines.push_back(numbers.emplace(identity, numbers.size()).first->second);
  }
  return machines;
}

ScopedVariable::ScopedVariable(const char* name, const char* value, bool yields) : name_(name) {
  const std::lock_guard lock(overrides_mutex);
  auto& [scopes, previous] = (*overrides)[name];
  if (scopes++ > 0) return;
  if (const char* const own = std::getenv(name)) previous = own;
  if (!yields || !previous) SetVariable(name, value);
}

ScopedVariable::~ScopedVariable() {
  const std::lock_guard lock(overrides_mutex);
  auto& [scopes, previous] = overrides->at(name_);
  if (--scopes > 0) return;
  SetVariable(name_, previous ? previous->c_str() : nullptr);
  overrides->erase(name_);
}

}  // namespace kiln::collectives
