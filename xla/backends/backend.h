// The interface behind which each target keeps its pipeline, schedules and library calls.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "xla/base/options.h"
#include "xla/hlo/ir.h"
#include "xla/runtime/artifact.h"

namespace kiln {

// The forms that a program takes between HLO and machine code.
enum class Listing { kKernels, kThunks, kLlvm, kAssembly };

// Both methods optimise `module` in place, and may be called from many threads at once.
class Backend {
 public:
  virtual ~Backend() = default;

  // The caller fills in the artifact's source.
  virtual absl::StatusOr<Artifact> Compile(Module& module, const Options& options) const = 0;
  virtual absl::StatusOr<std::string> List(Module& module, const Options& options, Listing listing) const = 0;
};

// Returns true, so that a static variable can do the registering.
bool RegisterBackend(std::string_view name, std::unique_ptr<Backend> backend);
absl::StatusOr<const Backend*> GetBackend(std::string_view name);

}  // namespace kiln
