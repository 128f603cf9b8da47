// The interface behind which each kind of target keeps its pipeline, schedules and library calls.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "xla/base/options.h"
#include "xla/hlo/ir.h"
#include "xla/runtime/artifact.h"

namespace kiln {

class Device;

// What a program is compiled for.
struct Destination {
  std::string target = "host";
  Device* device = nullptr;    // The GPU that will run it, if at hand: its libraries say what they accept.
  bool is_standalone = false;  // It becomes native output, which has only the routines of kernel_abi.h.
};

// The forms that a program takes between HLO and machine code.
enum class Listing { kKernels, kThunks, kLlvm, kAssembly };

// A program that lacks only its machine code.
class Compilation {
 public:
  virtual ~Compilation() = default;

  virtual absl::StatusOr<std::string> List(Listing listing) = 0;
  virtual absl::StatusOr<Artifact> Finish() && = 0;  // The caller fills in the artifact's source.
};

// Thread-safe.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual bool Serves(std::string_view target) const = 0;
  virtual std::string_view DescribeTargets() const = 0;  // For error messages.
  // Optimises `module` in place. It and `options` must outlive the result.
  virtual absl::StatusOr<std::unique_ptr<Compilation>> Plan(Module& module, const Options& options,
                                                            const Destination& destination) const = 0;
};

// Returns true, so that a static variable can do the registering.
bool RegisterBackend(std::unique_ptr<Backend> backend);
absl::StatusOr<const Backend*> FindBackend(std::string_view target);

// Each plans with the destination's backend.
absl::StatusOr<Artifact> CompileModule(Module& module, const Options& options,
                                       const Destination& destination = {});
absl::StatusOr<std::string> ListModule(Module& module, const Options& options, Listing listing,
                                       const Destination& destination = {});

}  // namespace kiln
