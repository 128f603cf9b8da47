// From a model's object to a shared library, by the machine's own linker.
#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace kiln::native {

// Returns the library's bytes. `architecture` is "x86_64" or "aarch64".
absl::StatusOr<std::string> LinkSharedLibrary(std::string_view object, std::string_view architecture,
                                              std::string_view soname);

}  // namespace kiln::native
