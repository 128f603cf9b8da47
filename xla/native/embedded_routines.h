// The objects that support/BUILD makes, built in, so that an installation has no files to find.
#pragma once

#include <string_view>

namespace kiln::native {

// `architecture` is "x86_64" or "aarch64".
std::string_view RoutinesObject(std::string_view architecture);

}  // namespace kiln::native
