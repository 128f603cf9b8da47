#pragma once

#include <string>

namespace kiln::pjrt {

// Differs whenever compiled code may: between builds of Kiln, processors and KILN_FLAGS. JAX makes it part of
// the key of its persistent cache, which already covers XLA_FLAGS.
const std::string& PlatformVersion();

}  // namespace kiln::pjrt
