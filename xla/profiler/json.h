#pragma once

#include <string>

#include "xla/profiler/profile.h"

namespace kiln::profiler {

// One run, in the trace-event format that Perfetto opens.
std::string ToTrace(const Profile& profile);

// Every figure, for programs to read.
std::string ToJson(const Profile& profile);

}  // namespace kiln::profiler
