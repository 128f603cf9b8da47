// The machines of a cluster, and the environment through which libraries are told of them.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "xla/runtime/collectives/key_value_store.h"

namespace kiln::collectives {

// The machine of each process, numbered from 0 in order of first appearance. Processes share a machine if
// they see the same loopback interface, shared memory and process ids. Every process calls this at once.
absl::StatusOr<std::vector<int>> FindMachines(int process, int process_count, const KeyValueStore& store,
                                              absl::Duration timeout);

// Sets an environment variable until the end of the scope, so that child processes do not inherit it.
// If scopes of one name overlap, on any threads, the first one's value holds until the last one ends.
class ScopedVariable {
 public:
  // A null `value` removes it. With `yields`, a value that the user has set stays.
  ScopedVariable(const char* name, const char* value, bool yields = false);
  ~ScopedVariable();
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;

 private:
  const char* name_;
};

}  // namespace kiln::collectives
