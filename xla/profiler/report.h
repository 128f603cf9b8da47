#pragma once

#include <string>

#include "xla/profiler/profile.h"

namespace kiln::profiler {

// One page with the tables, a roofline plot and the graph of fused kernels. It has no script, and loads
// nothing.
std::string ToHtml(const Profile& profile);

}  // namespace kiln::profiler
