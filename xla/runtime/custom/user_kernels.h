// Kernels that users write against kiln_kernel.h.
#pragma once

#include <string>

#include "absl/status/status.h"

namespace kiln {

// Registers the kernels of a shared library. Loading one again does nothing.
absl::Status LoadKernels(const std::string& path);

// Null, or the error's message, which lasts until this thread's next.
const char* MessageForC(const absl::Status& status);

}  // namespace kiln
