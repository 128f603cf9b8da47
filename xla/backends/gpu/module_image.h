#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "xla/backends/gpu/architecture.h"
#include "xla/base/options.h"

namespace llvm {
class Module;
}

namespace kiln::gpu {

// What the driver loads: PTX, or a cubin if the options say where ptxas is; an hsaco; or an object for the
// emulator.
absl::StatusOr<std::string> MakeModuleImage(llvm::Module& module, const Architecture& architecture,
                                            const Target& target, const Options& options);

}  // namespace kiln::gpu
