// PJRT's extension for profilers, through which jax.profiler collects the spans of traced programs.
#pragma once

namespace kiln::pjrt {

// Puts it at the head of a list of extensions. Only for the one list that the plugin has.
const void* ProfilerExtension(const void* next);

}  // namespace kiln::pjrt
