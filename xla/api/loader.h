// Picks the code in a bundle that suits this machine, and loads it.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "xla/runtime/executable.h"
#include "xla/runtime/format/bundle.h"

namespace kiln {

// Compiles a variant's source again. `device` is null for a CPU.
using Recompiler = std::function<absl::StatusOr<Artifact>(const format::Variant& variant,
                                                          const std::string& target, Device* device)>;

struct LoadRequest {
  // Empty for the best that there is. The name of a platform asks for the best on that platform.
  std::string target;
  int ordinal = 0;       // Of the GPU.
  Recompiler recompile;  // Absent where there is no compiler.
};

struct LoadedVariant {
  std::unique_ptr<Executable> executable;
  Device* device = nullptr;
  std::string target;
  std::string warning;  // Why the source was compiled, or a GPU passed over.
};

// A GPU comes before the host, and the host before the emulator. Code that needs more of a device comes
// before code that needs less.
absl::StatusOr<LoadedVariant> LoadBest(const format::Bundle& bundle, const LoadRequest& request);

// The variant whose source is best to compile for `target`. There must be one.
const format::Variant& SourceFor(const format::Bundle& bundle, std::string_view target);

}  // namespace kiln
